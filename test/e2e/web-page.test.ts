import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { TOTP } from 'otpauth';
import type { Browser, Locator } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { Journal } from '../../src/protocol/journal.ts';
import { launchBrowser, openPage } from './support/browser.ts';
import { messagesModel, startProvider } from './support/provider.ts';
import { testEach } from './support/tiers.ts';
import { BACKENDS, World } from './support/world.ts';

const HOSTILE = '<img src=x onerror=alert(1)>\u202e\u001b[2J';
const SPELT_OUT = '<img src=x onerror=alert(1)>\\u{202e}\\u{1b}[2J';
const NARROW = { width: 360, height: 700 };

let browser: Browser;
beforeAll(async () => {
  browser = await launchBrowser();
  return () => browser.close();
});

/** Clicks as a reader would, since the page takes no click on a button that has only just arrived. */
const clickCalmly = (button: Locator) => button.click({ delay: 600 });

testEach(BACKENDS, ['docker'])('on %s, the page shows a run and steers it', async (backend) => {
  const provider = await startProvider(messagesModel({ name: 'none', input: {} }));
  const world = new World({ backend, env: provider.env, config: { budget: { tokensPerDay: 1000 } } });
  const { page, region, button, sees, overflow } = await openPage(browser, world);
  await page.getByRole('link', { name: 'Overview' }).click();
  await sees('No sandboxes yet');
  const run = world.start(['run', '--snapshot', 'bash']);
  const type = (line: string) => run.child.stdin.write(`${line}\n`);

  type(`curl -s -d '{"model":"m","messages":[]}' $ANTHROPIC_BASE_URL/v1/messages; curl -s first.example`);
  await button('Allow first.example').hover();
  expect(await region('Traffic').innerText()).toContain(`first.example and its subdomains for ${world.workspace}`);
  await region('Sandboxes').getByText('bash since').waitFor();

  // Under the pointer the rows stand still.
  type('curl -s second.example');
  await sees('Paused, with more to show');
  expect(await button('Allow second.example').count()).toBe(0);
  await clickCalmly(button('Allow first.example'));
  await sees('Allowed first.example in');
  await page.mouse.move(0, 0);
  await button('Allow second.example').waitFor();
  type(`mkdir '${HOSTILE}'; echo '${HOSTILE}' >'${HOSTILE}/.envrc'`);
  type('curl -s first.example; curl -s second.example');
  await expect.poll(run.stdout).toMatch(/hello from first\.example\/\nlea refused second\.example/);

  await page.setViewportSize(NARROW);
  await sees('120 today of 1,000');
  await region('Risky changes').getByText(`${SPELT_OUT}/.envrc`).waitFor();
  expect(await overflow()).toBe(0);
  await region('Sandboxes').getByRole('link', { name: 'Diff' }).click();
  await page.getByRole('cell', { name: SPELT_OUT }).waitFor();
  expect([await page.locator('img').count(), await overflow()]).toEqual([0, 0]);

  await button('Emergency stop').click();
  await page.getByLabel('Block a domain').check();
  await page.getByLabel('Name', { exact: true }).fill('first.example');
  await page.keyboard.press('Enter');
  await sees('The stop holds: domain first.example');
  type('curl -s first.example');
  await expect.poll(run.stdout).toContain('an emergency stop holds (domain first.example)');
  await clickCalmly(button('Resume domain first.example'));
  await expect.poll(() => page.title()).toBe('lea');
  await button('Emergency stop').click();
  await button('Stop now').click();
  expect((await run.done).code).not.toBe(0);
  await sees('The stop holds: kill-all');
  await expect.poll(() => page.title()).toBe('Stopped: kill-all · lea');
});

test('a hostile command waits as text, and is answered by keyboard', async () => {
  const world = new World({
    backend: 'bubblewrap',
    config: { autonomy: 'supervised', commands: { allow: ['touch'] } },
  });
  const { page, button, sees, overflow } = await openPage(browser, world);
  await page.setViewportSize(NARROW);
  await page.getByRole('link', { name: 'Overview' }).click();
  await sees('No sandboxes yet');
  // The soonest click there can be: one that was on its way before the button came.
  await page.evaluate(`new MutationObserver((_, observer) => {
    const approve = document.querySelector('.question button');
    if (approve) observer.disconnect();
    approve?.dispatchEvent(new MouseEvent('click', { detail: 1 }));
  }).observe(document.body, { childList: true, subtree: true })`);
  const run = world.start(['run', 'touch', HOSTILE, 'x'.repeat(200)], { input: '' });

  await sees('had only just moved there');
  expect(await page.getByRole('article').innerText()).toMatch(/touch "<img src=x .*\\u\{202e\}.* x{200}\n/);
  expect(await page.getByRole('timer').innerText()).toMatch(/\d+ s left/);
  await expect.poll(() => page.title()).toBe('(1) Waiting for you · lea');
  expect([await page.locator('img').count(), await overflow()]).toEqual([0, 0]);
  expect(existsSync(join(world.workspace, HOSTILE))).toBe(false);

  await button('Emergency stop').focus();
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  expect((await run.done).code).toBe(0);
  expect(existsSync(join(world.workspace, HOSTILE))).toBe(true);
  await page.getByRole('article').getByText('Approved').waitFor();
  expect(await page.locator(':focus').innerText()).toBe('Approve');

  world.configure({});
  await world.lea(['run', '--detach', '--workspace', world.mkdir(join(world.home, 'other')), 'sleep', '600']);
  await sees(/sleep since .*, detached/);
});

test('100,000 events are paged and filtered; resuming takes a code; a lost server is shown and found', async () => {
  const world = new World({ backend: 'bubblewrap' });
  const heads = world.mkdir(join(world.state, 'audit-heads'));
  const journal = new Journal(world.mkdir(join(world.state, 'audit')), 'host', { heads });
  const common = { version: 1, sandbox: 'app', type: 'command', actor: 'agent', rule: 'default' } as const;
  for (let at = 1; at <= 100_000; at++) {
    const time = new Date(Date.UTC(2025, 0, 1) + at * 1000).toISOString();
    journal.append({ ...common, time, action: `step-${at}.`, result: at === 7 ? 'refused' : 'allowed' });
  }
  journal.close();
  world.own(world.state);
  const { page, server, link, button, sees, overflow } = await openPage(browser, world);
  const shown = () => page.locator('.events code').allTextContents();
  const newest = async () => (await shown())[0];

  await page.getByRole('link', { name: 'Audit log' }).click();
  await expect.poll(newest).toBe('step-100000.');
  await button('Older').click();
  await expect.poll(newest).toBe('step-99900.');
  expect(await page.locator('*').count()).toBeLessThan(1_500);
  await button('Newer').click();
  await expect.poll(newest).toBe('step-100000.');
  await page.getByLabel('Search').fill('step-4242.');
  await expect.poll(shown).toEqual(['step-4242.']);
  await page.getByLabel('Result').selectOption('refused');
  await sees('No event matches');
  await page.getByLabel('Search').clear();
  await expect.poll(shown).toEqual(['step-7.']);

  await page.setViewportSize({ width: 360, height: 400 });
  expect(await overflow()).toBe(0);
  await page.getByRole('link', { name: 'Doctor' }).click();
  await page.getByText('ok', { exact: true }).first().waitFor();

  const [secret] = /\b[A-Z2-7]{32}\b/.exec((await world.lea(['estop', 'otp'])).stdout);
  const codeIn = (seconds: number) => new TOTP({ secret }).generate({ timestamp: Date.now() + seconds * 1000 });
  expect((await world.onHost(`lea estop otp --confirm ${codeIn(0)} && lea estop network`)).code).toBe(0);
  await page.getByText('ok', { exact: true }).last().scrollIntoViewIfNeeded();
  await button('Stopped: network').click();
  await button('Resume network').press('Enter');
  await page.getByRole('status').getByRole('alert').getByText(/code/).first().waitFor();
  await page.getByLabel('Code from your authenticator').fill(codeIn(30));
  await button('Resume network').press('Enter');
  await sees('Lifted: network');

  server.child.kill();
  await sees('The connection is lost');
  world.start(['web', '--port', link.port]);
  await sees('This browser needs the link');
});
