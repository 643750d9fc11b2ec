import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { launch } from 'puppeteer-core';
import { expect, onTestFinished, test } from 'vitest';
import { sandboxId } from '../../../src/sandbox/identity.ts';
import { openHostShell } from '../support/terminal.ts';
import { exec } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

// Playwright drives only a Firefox of its own making, and Puppeteer drives Debian's.
test('in Firefox, a task is watched, typed into, reviewed, applied and stopped', FULL, async () => {
  const world = new World({ backend: 'docker' });
  world.write('a.js', 'export const price = 1;\n');
  await (await openHostShell(world)).enter('lea --task one shell');
  const server = world.start(['web', '--port', '0']);
  const browser = await launch({ browser: 'firefox', executablePath: await exec('which', ['firefox-esr']) });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  await page.setViewport({ width: 1280, height: 860 });
  const sees = (text: string) => expect.poll(() => page.evaluate('document.body.innerText')).toContain(text);
  const click = async (path: string) => (await page.waitForSelector(`xpath/${path}`)).click({ delay: 700 });
  const press = (name: string) => click(`//button[normalize-space()="${name}"]`);

  await expect.poll(server.stdout).toContain('\n');
  await page.goto(server.stdout().trim());
  await sees('waiting for you');
  await click('//a[@aria-label="Terminal of one"]');
  await press('Start typing');
  await sees('Stop typing');
  await page.keyboard.type('sed -i s/1/2/ a.js; echo $((6 * 7))x\n');
  await sees('42x');
  await press('Stop typing');

  await page.evaluate(`location.hash = 'changes?sandbox=${sandboxId(world.workspace, 'one')}'`);
  await sees('export const price = 2;');
  await press('Apply all…');
  await click('//dialog[@open]//button[normalize-space()="Apply"]');
  await expect.poll(() => readFileSync(join(world.workspace, 'a.js'), 'utf8')).toContain('2');

  await press('Emergency stop');
  await press('Stop now');
  await sees('The stop holds: kill-all');
  expect(await world.sandboxes()).toMatchObject([{ state: 'stopped' }]);
  expect(faults).toEqual([]);
});
