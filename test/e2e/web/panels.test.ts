import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { sandboxFiles } from '../../../src/sandbox/identity.ts';
import { lockHolder } from '../../../src/system/lock.ts';
import { launchBrowser, openPage } from '../support/browser.ts';
import { taskWorld } from '../support/kubernetes.ts';
import { messagesModel, startProvider } from '../support/provider.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { World } from '../support/world.ts';

/** Longer than a button takes to settle. */
const READING_MS = 800;

let browser: Browser;
beforeAll(async () => {
  browser = await launchBrowser();
  return () => browser.close();
});

async function openAt(world: World, address: string) {
  const opened = await openPage(browser, world);
  await opened.sees('Live');
  await opened.page.evaluate(`location.hash = '${address}'`);
  return opened;
}

testEach(['bubblewrap', 'docker'], ['bubblewrap'])(
  'on %s, traffic and risky changes are shown as things are now',
  async (backend) => {
    const egress = { rules: ['read files.example'] };
    const world = new World({ backend, config: { egress } });
    await world.lea([
      'run',
      '--snapshot',
      'bash',
      '-c',
      `curl -s first.example second.example; curl -s -d x files.example/up
    curl -s 'files.example/[1-600]' >/dev/null; mkdir d{1..122}; for d in d*; do echo x >$d/.envrc; done`,
    ]);
    const { page, region, button, sees } = await openAt(world, '#overview');
    await sees('×600');
    await sees('Changes 1 to 10 of 122');
    expect(await region('Risky changes').getByRole('link').first().getAttribute('href')).toMatch(
      /^#changes\?sandbox=.+&run=\w+&file=d\d+%2F\.envrc$/,
    );
    await sees(`Allow saves only POST files.example/up for ${world.workspace}`);

    // The rows move with nothing drawn again, as when a banner above them goes.
    const shift = (pixels: number) => `document.querySelector('main').style.paddingTop = '${pixels}px';`;
    await page.evaluate(
      `${shift(60)} document.querySelector('[aria-label="Allow first.example"]').dispatchEvent(new MouseEvent('click', { detail: 1 }))`,
    );
    await sees('had only just moved there');
    await page.evaluate(shift(20));
    await page.waitForTimeout(READING_MS);
    await button('Allow POST files.example/up').click();
    await sees('Allowed POST files.example/up in');
    await sees('The rules allow it now');
    expect((await world.lea(['egress', 'check', '--method', 'POST', 'http://files.example/up'])).code).toBe(0);
    expect((await world.lea(['egress', 'check', '--method', 'POST', 'http://files.example/other'])).code).toBe(1);

    // The pointer still holds the rows.
    await world.lea(['egress', 'deny', 'second.example', '--for', '1h']);
    await sees('Now: egress.deny has second.example');
    expect([await button('Allow first.example').count(), await button('Allow second.example').count()]).toEqual([1, 0]);

    expect((await world.lea(['undo', '--yes', 'd1/.envrc'])).code).toBe(0);
    await sees('Changes 1 to 10 of 121');
    expect((await world.lea(['rm'])).code).toBe(0);
    await sees('in a sandbox that has been removed');
    await sees('Changes 1 to 10 of 121');
  },
);

test("tokens and the doctor tell of each sandbox, and the audit log's filters are in the address", FULL, async () => {
  const provider = await startProvider(messagesModel({ name: 'none', input: {} }));
  const world = new World({ backend: 'bubblewrap', env: provider.env, config: { budget: { tokensPerDay: 100 } } });
  await world.inside(`curl -s -d '{"model":"m","messages":[]}' $ANTHROPIC_BASE_URL/v1/messages`);
  const [{ id }] = await world.sandboxes();
  const config = world.configureIn(join(world.home, 'other.yaml'), { egress: { allow: ['*'] } });
  await world.lea(['run', '--config', config, '--workspace', world.mkdir(join(world.home, 'other')), 'true']);
  const other = (await world.sandboxes()).find((each) => each.id !== id).id;
  const { page, region, button, sees } = await openAt(world, '#doctor');
  await region(other).getByText('The allowlist has *').waitFor();
  await region(id).getByText('checks passed').waitFor();
  expect(await region(id).innerText()).not.toContain('The allowlist has *');
  rmSync(config);
  await button('Check again').click();
  await region(other).getByText('fail', { exact: true }).first().waitFor();

  await page.getByRole('link', { name: 'Overview' }).click();
  await sees('120 today of 100: the budget is spent');
  expect(await region('Tokens').getByRole('alert').innerText()).toMatch(new RegExp(`^${other}: .*other.yaml`));
  world.configure({ budget: { tokensPerDay: 1000 } });
  await sees(/120 today of 1,000$/);

  const shown = () => page.locator('.events code').allTextContents();
  await page.getByRole('link', { name: 'Audit log' }).click();
  await page.getByLabel('Type').selectOption('mcp');
  await sees('No event matches');
  await page.getByLabel('Type').selectOption('run');
  await page.getByLabel('Search').fill('exited true ');
  await page.getByLabel('From', { exact: true }).fill('2020-01-01');
  await expect.poll(shown).toEqual(['true']);
  await page.reload();
  await expect.poll(shown).toEqual(['true']);
  expect(await page.getByLabel('Search').inputValue()).toBe('exited true ');
  await page.getByLabel('To', { exact: true }).fill('2020-01-02');
  await sees('No event matches');
});

test(
  'a task on a cluster is found again without its monitor, and its row says when it is out of reach',
  FULL,
  async () => {
    const world = await taskWorld({ relayed: true });
    const run = (await world.lea(['run', '--task', 'far', '--detach', 'sleep', '600'])).stdout.trim();
    const [{ id }] = await world.sandboxes();
    const monitor = () => lockHolder(sandboxFiles({ state: world.state }, id).monitorLock);
    const { page, region } = await openAt(world, '#overview');
    expect(await region('Sandboxes').getByRole('link', { name: 'Terminal' }).getAttribute('href')).toBe(
      `#terminal?run=${run}`,
    );
    page.setDefaultTimeout(90_000);

    const first = monitor();
    process.kill(first, 'SIGKILL');
    await expect.poll(() => monitor() ?? first, { timeout: 90_000 }).not.toBe(first);
    world.link.cut();
    await region('Sandboxes').getByText('Not reached, so this may be old').waitFor();
  },
  400_000,
);
