import { once } from 'node:events';
import { createServer } from 'node:http';
import { TOTP } from 'otpauth';
import type { Browser } from 'playwright-core';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { launchBrowser, openPage } from '../support/browser.ts';
import { testEach } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

let browser: Browser;
beforeAll(async () => {
  browser = await launchBrowser();
  return () => browser.close();
});

const stopsOf = async (world: World) => JSON.parse((await world.lea(['estop', 'status', '--json'])).stdout);

testEach(BACKENDS, ['bubblewrap'])(
  'on %s, the emergency stop works among eight tabs, and no other port gets the session',
  async (backend) => {
    const world = new World({ backend });
    const { page, link, button, sees } = await openPage(browser, world);
    await sees('Live');
    expect(page.url()).not.toContain('token');
    for (let tabs = 1; tabs < 8; tabs++) {
      const tab = await page.context().newPage();
      await tab.goto(link.origin);
      await tab.getByText('Live', { exact: true }).waitFor();
    }
    const run = await world.occupy();
    await button('Emergency stop').click();
    await button('Stop now').click();
    await sees('The stop holds: kill-all');
    expect((await run.done).code).toBe(137);

    const heard = [];
    const other = createServer((request, response) => response.end(String(heard.push(request.headers))));
    await once(other.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void other.close().closeAllConnections());
    const session = await page.evaluate('localStorage.session');
    expect(session).toMatch(/^[0-9a-f]{64}$/);
    const storageState = await page.context().storageState();
    const visitor = await (await browser.newContext({ storageState })).newPage();
    await visitor.goto(`http://127.0.0.1:${other.address().port}/api/live`);
    expect(await visitor.evaluate('[localStorage.length, document.cookie]')).toEqual([0, '']);
    expect(heard.filter(({ cookie }) => cookie)).toEqual([]);
    await visitor.context().close();
  },
);

test('a server that is paused is named, and an action waits visibly', async () => {
  const world = new World({ backend: 'bubblewrap' });
  const { page, server, button, sees } = await openPage(browser, world);
  await sees('Live');
  server.child.kill('SIGSTOP');
  await button('Emergency stop').click();
  await button('Stop now').click();
  await button('Stopping…').waitFor();
  await page
    .getByRole('dialog')
    .getByText(/run lea estop in a terminal/)
    .waitFor();
  await sees('Not answering');
  expect((await stopsOf(world)).all).toBe(false);

  server.child.kill('SIGCONT');
  await sees('The stop holds: kill-all');
  await button('Resume kill-all').waitFor();
  server.child.kill('SIGKILL');
  await sees('The connection is lost');
  await button('Resume kill-all').press('Enter');
  await sees('so nothing was done');
});

test('a bad name stays in the dialog; Enter lifts every stop with one code; a command gives a new link', async () => {
  const world = new World({ backend: 'bubblewrap' });
  const { page, link, button, sees } = await openPage(browser, world);
  await button('Emergency stop').click();
  await page.getByLabel('Block a domain').check();
  const name = page.getByRole('dialog').getByLabel('Name', { exact: true });
  await name.fill('not a domain');
  await name.press('Enter');
  await page.getByRole('dialog').getByText('That is not a domain').waitFor();
  expect([await page.getByLabel('Block a domain').isChecked(), await name.inputValue()]).toEqual([
    true,
    'not a domain',
  ]);
  await name.fill('example.org');
  await name.press('Enter');
  await sees('The stop holds: domain example.org');

  const [secret] = /\b[A-Z2-7]{32}\b/.exec((await world.lea(['estop', 'otp'])).stdout);
  const codeIn = (seconds: number) => new TOTP({ secret }).generate({ timestamp: Date.now() + seconds * 1000 });
  expect((await world.onHost(`lea estop otp --confirm ${codeIn(0)} && lea estop network`)).code).toBe(0);
  await button('Resume all').press('Enter');
  await sees('Type the one that your authenticator shows');
  const code = page.getByLabel('Code from your authenticator');
  await code.fill(codeIn(30));
  await code.press('Enter');
  await sees('Lifted: network, domain example.org');
  expect(await stopsOf(world)).toMatchObject({ network: false, domains: [] });

  await page.evaluate('localStorage.clear()');
  await page.goto(link.href);
  await sees('lea web --link');
  await page.goto((await world.lea(['web', '--link'])).stdout.trim());
  await sees('Live');
});
