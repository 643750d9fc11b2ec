import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { sandboxId } from '../../../src/sandbox/identity.ts';
import { launchBrowser, openPage } from '../support/browser.ts';
import { taskWorld } from '../support/kubernetes.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const PRICES = 'export function total(prices: number[]) {\n  // In cents.\n  return sum(prices, 10, "net");\n}\n';

let browser: Browser;
beforeAll(async () => {
  browser = await launchBrowser();
  return () => browser.close();
});

async function reviewing(world: World) {
  const opened = await openPage(browser, world);
  const { page, button } = opened;
  const dialog = page.getByRole('dialog');
  const path = (name: string) => join(world.workspace, name);
  return {
    ...opened,
    dialog,
    read: (name: string) => (existsSync(path(name)) ? readFileSync(path(name), 'utf8') : undefined),
    line: (name: string) => page.getByRole('cell', { name }).first().waitFor(),
    go: (choices: Record<string, string>) => page.evaluate(`location.hash = "changes?${new URLSearchParams(choices)}"`),
    async run(flags: string[], script: string, cwd = world.workspace) {
      const { code, stderr } = await world.lea(['run', ...flags, 'bash', '-c', script], { cwd });
      expect(code, stderr).toBe(0);
    },
    /** Gives what the dialog says. */
    async ask(name: string) {
      await button(name).click();
      await dialog.locator('[aria-busy=false]').waitFor({ timeout: 120_000 });
      return dialog.innerText();
    },
    confirm: (name: string) => dialog.getByRole('button', { name, exact: true }).click({ delay: 600 }),
  };
}

testEach(BACKENDS, ['bubblewrap'])(
  "on %s, a task's work is read, compared, applied and accepted as it was shown, and dropped",
  async (backend) => {
    const world = new World({ backend });
    world.write('src/prices.ts', PRICES);
    world.write('src/old.txt', 'a file that moves\n'.repeat(9));
    const { page, dialog, sees, button, read, line, go, run, ask, confirm, overflow } = await reviewing(world);
    const [a = '', b = ''] = ['a', 'b'].map((name) => sandboxId(world.workspace, name));
    await run(
      ['--task', 'a'],
      'sed -i s/10/25/ src/prices.ts; mv src/old.txt src/new.txt; echo shown >.mcp.json; echo x >rest',
    );
    await run(['--task', 'b'], 'sed -i s/10/77/ src/prices.ts');

    await go({ sandbox: a, against: b, file: 'src/prices.ts', layout: 'split' });
    await sees('4 changes from the task b to a');
    await expect.poll(() => page.locator('.diff-split .diff-code-edit').allInnerTexts()).toEqual(['77', '25']);
    expect(await page.locator('.token.keyword').first().innerText()).toBe('export');
    expect(await button('Apply all…').count()).toBe(0);

    await page.getByLabel('Against').selectOption('');
    await page.getByRole('button', { name: 'new.txt renamed' }).click();
    await sees('The content is the same.');
    await run(['--task', 'a'], 'echo unseen | tee -a src/prices.ts >.mcp.json');
    expect((await world.lea(['diff', '--task', 'a'])).stdout).toContain('+unseen');
    await page.getByLabel('Choose src/', { exact: true }).check();
    await page.getByLabel('Choose .mcp.json').check();
    expect(await ask('Apply 3 files…')).toMatch(/Risky changes.*\.mcp\.json.*Held until.*taken as shown \(2\)/s);
    await confirm('Apply');
    await sees('1 held file in the workspace');
    expect(['src/prices.ts', 'src/old.txt', '.mcp.json', 'rest'].map(read)).toEqual([
      PRICES.replace('10', '25'),
      undefined,
      undefined,
      undefined,
    ]);

    await page.getByRole('list', { name: 'Files' }).getByRole('button', { name: '.mcp.json' }).first().click();
    await line('shown');
    expect(await ask('Accept all held…')).toContain('+shown');
    world.write('.mcp.json', 'mine\n');
    await confirm('Accept');
    await sees('Nothing was accepted, since what was shown is out of date');
    await button('Compare again').click();
    await line('mine');
    await ask('Accept all held…');
    await confirm('Accept');
    await sees('Accepted.');
    expect(read('.mcp.json')).toBe('shown\n');

    await go({ sandbox: b });
    await sees('1 change in b');
    expect(await ask('Apply all…')).toMatch(/lea sync b.*Conflicts.*src\/prices\.ts/s);
    expect(await dialog.getByRole('button').allInnerTexts()).toEqual(['Close']);
    await button('Close').click();
    await page.setViewportSize({ width: 360, height: 700 });
    expect(await overflow()).toBe(0);
    // Two notices are still there, and take up much of this screen.
    await page.getByRole('cell').last().click({ trial: true });
    expect(await ask('Drop task…')).toContain('changes that were not applied, to src/prices.ts');
    await run(['--task', 'b'], 'echo more >more');
    await confirm('Drop');
    await sees('b was not dropped, since it has changed meanwhile');
    await ask('Drop task…');
    await confirm('Drop');
    await sees('Dropped b.');
    expect(JSON.parse((await world.lea(['tasks', '--json'])).stdout)).toMatchObject([{ name: 'a' }]);
  },
);

test('a risky change that was applied is listed, and can be undone once its task has gone', async () => {
  const world = new World({ backend: 'bubblewrap' });
  const { page, region, sees, read, line, run, ask, confirm } = await reviewing(world);
  await run(['--task', 'a'], `echo '{"scripts":{"postinstall":"planted"}}' >package.json`);
  expect((await world.onHost('lea apply a --yes && lea drop a')).code).toBe(0);
  await page.evaluate('location.hash = "overview"');
  await region('Risky changes').getByRole('link', { name: 'Diff of package.json' }).click();
  await line('"postinstall":"planted"');
  await ask('Undo all…');
  await confirm('Undo');
  await sees('Undone.');
  expect(read('package.json')).toBeUndefined();
});

testEach(BACKENDS, ['bubblewrap'])(
  "on %s, a risky row gives its own run's patch, which stays in view, and can be undone",
  async (backend) => {
    const world = new World({ backend });
    const { page, region, sees, read, line, go, run, ask, confirm } = await reviewing(world);
    await run(['--snapshot'], `echo '{"scripts":{"postinstall":"first"}}' >package.json`);
    await run(['--snapshot'], `sed -i 's/^{/{"name":"second",/' package.json; echo later >updated.txt`);
    await page.evaluate('location.hash = "overview"');
    await region('Risky changes').getByRole('link', { name: /^Diff/ }).last().click();
    await line('"postinstall":"first"');
    await sees(/^1 change since bash.*until bash/);
    const earlier = page.url();

    await go({});
    await line('"name":"second"');
    const pinned = page.url();
    expect([...new URLSearchParams(pinned.split('?')[1]).keys()].sort()).toEqual(['file', 'run', 'sandbox']);
    await run(['--snapshot'], 'echo elsewhere >other', world.mkdir('../a-project'));
    await expect.poll(() => page.getByLabel('Sandbox', { exact: true }).locator('option').count()).toBe(2);
    await line('"name":"second"');
    expect(page.url()).toBe(pinned);

    await page.goto(earlier);
    await line('"postinstall":"first"');
    await sees(/^1 change since/);
    expect(await ask('Undo all…')).toMatch(/Changed after the run, and undone too.*updated\.txt/s);
    await confirm('Undo');
    await sees('Undone. To take this back');
    expect(['package.json', 'updated.txt'].map(read)).toEqual([undefined, undefined]);
  },
);

test("a run's held file is accepted as shown, and some files are undone once no run is going", FULL, async () => {
  const world = new World();
  world.write('.mcp.json', '{}\n');
  const { page, button, sees, read, line, go, run, ask, confirm } = await reviewing(world);
  await run(['--snapshot'], 'echo shown >.mcp.json; mkdir new; echo 1 >new/one; echo 2 >new/two');
  await go({ sandbox: sandboxId(world.workspace) });
  await line('shown');
  await run([], 'echo unseen >.mcp.json');
  await ask('Accept all held…');
  await confirm('Accept');
  await line('unseen');
  expect(read('.mcp.json')).toBe('shown\n');

  const id = (await world.lea(['run', '--detach', 'sleep', '600'])).stdout.trim();
  await page.getByLabel('Choose new/one').check();
  expect(await ask('Undo 1 file…')).toContain('sleep is still running');
  await button('Close').click();
  await world.lea(['kill', id]);
  await world.lea(['wait', id]);
  await ask('Undo 1 file…');
  await confirm('Undo');
  await sees(/Undone\..*lea undo --to \w+ --workspace \S+ \S+\/new\/one$/);
  expect(['new/one', 'new/two'].map(read)).toEqual([undefined, '2\n']);
  await go({ sandbox: sandboxId(world.workspace), run: id });
  await sees(`The run ${id} has no snapshot`);
});

test('what another apply has overtaken is not applied', FULL, async () => {
  const world = new World();
  const { read, line, go, run, ask } = await reviewing(world);
  await run(['--task', 'a'], 'echo older >file');
  await go({ sandbox: sandboxId(world.workspace, 'a') });
  await line('older');
  await run(['--task', 'a'], 'echo newer >file');
  await world.lea(['apply', 'a', '--yes']);
  expect(await ask('Apply all…')).toContain('is out of date: file');
  expect(read('file')).toBe('newer\n');
});

test('5,000 files, and hostile ones, are all within reach of a small document', {
  ...FULL,
  timeout: 300_000,
}, async () => {
  const world = new World();
  const { page, button, sees, read, line, go, run, ask, confirm, overflow } = await reviewing(world);
  page.setDefaultTimeout(120_000);
  await run(
    ['--task', 'a'],
    String.raw`for d in {1..50}; do mkdir d$d; for f in {1..100}; do echo "const n = '$d.$f';" >d$d/$f.ts; done; done
     seq 2000000 >huge.txt; { head -c 999000 /dev/zero | tr '\0' x; echo THE-END; } >line.js; head -c 99 /dev/zero >binary
     printf '<img src=x>\342\200\256\033[2J \n' >$'<b>\n@@ -1,1 +1,1 @@\n+\xff'`,
  );
  await go({ sandbox: sandboxId(world.workspace, 'a') });
  await sees('5,004 changes');

  const open = async (part: string) => {
    await page.getByLabel('Filter').fill(part);
    await page.getByRole('list', { name: 'Files' }).getByRole('button').last().click();
  };
  await open('d50/100.ts');
  await line('50.100');
  await open('binary');
  await sees('The content is binary');
  await open('<b>');
  await line(String.raw`<img src=x>\u{202e}\u{1b}[2J`);
  expect(await page.locator('img, b, .diff-line').count()).toBe(1);
  await open('line.js');
  await page.getByLabel(/^Part/).fill('25');
  await line('THE-END');
  expect(await overflow()).toBe(0);
  await open('huge.txt');
  await page.getByLabel(/^Part/).fill('5001');
  await line('2000000');
  await button('Previous part').click();
  await page.getByLabel('Filter').fill('');
  await line('1999700');
  expect(await page.locator('*').count()).toBeLessThan(4_000);
  expect(await ask('Apply all…')).toContain('Files (5,004)');
  await confirm('Apply');
  await sees('0 changes in a');

  expect(read('d50/100.ts')).toBe("const n = '50.100';\n");
});

test("a task's work is fetched from its cluster", { ...FULL, timeout: 300_000 }, async () => {
  const world = await taskWorld();
  const { sees, read, line, go, run, ask, confirm } = await reviewing(world);
  await run(['--task', 'a'], 'echo from-a-pod >made.txt');
  await go({ sandbox: sandboxId(world.workspace, 'a'), file: 'made.txt' });
  await line('from-a-pod');
  await ask('Apply all…');
  await confirm('Apply');
  await sees('Applied a.');
  expect(read('made.txt')).toBe('from-a-pod\n');
});
