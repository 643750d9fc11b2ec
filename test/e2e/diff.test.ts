import { expect, onTestFinished, test } from 'vitest';
import { launchBrowser, openPage } from './support/browser.ts';
import { World } from './support/world.ts';

test('a rename and a long line look the same in the terminal and on the page', async () => {
  const world = new World({ backend: 'docker' });
  const line = `\t${'x'.repeat(2_000)}end `;
  await world.onHost('seq 1000 1080 > old; yes filler | head -400 >> old');
  const edit = ['run', '--snapshot', 'sh', '-c', 'mv old new; echo "$0" >> new', line];
  expect(await world.lea(edit)).toMatchObject({ code: 0 });

  expect((await world.lea(['diff', '--name-status'])).stdout).toBe('renamed   old -> new\n');
  expect((await world.lea(['diff'])).stdout).toContain(` filler\n+${line}\n`);
  expect(JSON.parse((await world.lea(['diff', '--json'])).stdout).changes).toMatchObject([
    { path: 'new', status: 'added', renamedFrom: 'old' },
    { path: 'old', status: 'deleted', renamedTo: 'new' },
  ]);
  expect((await world.lea(['undo'])).stdout).toContain('delete    new\nrestore   old\n');

  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const { page, sees, overflow } = await openPage(browser, world);
  await page.getByRole('link', { name: 'Changes', exact: true }).click();
  await sees('1 change since');
  expect(await page.locator('.file h3').innerText()).toBe('old → new');
  await expect.poll(async () => (await page.locator('.diff-code-insert').allTextContents()).join('')).toBe(line);
  expect(await overflow()).toBe(0);
});
