import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFileSync, cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openTerminal } from '../support/terminal.ts';
import { docker, INSTALLED } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

/** With an installation of its own, so that no image of another test or checkout counts as this one's. */
function worldApart() {
  const world = new World();
  const installation = join(world.root, 'installed');
  cpSync(INSTALLED, installation, { recursive: true });
  world.program = join(installation, 'dist/lea.cjs');
  const images: object[] = [];
  /** An empty image that looks like one of lea's. With `by`, the state says that that installation built it. */
  const plant = async (by?: string) => {
    const tag = `lea-proxy:${randomBytes(8).toString('hex')}`;
    const args = ['import', `--change=LABEL dev.lea.series=${tag.slice(10)}`, '-', tag];
    const id = execFileSync('docker', args, { input: Buffer.alloc(1024), encoding: 'utf8' }).trim();
    onTestFinished(async () => void (await docker('rmi', tag).catch(() => {})));
    if (by) images.push({ endpoint: process.env.DOCKER_HOST.replace('unix://', ''), tag, id, installation: by });
    world.write(join(world.state, 'images.json'), JSON.stringify({ version: 1, images }));
    return tag;
  };
  const df = async () => JSON.parse((await world.lea(['df', '--json'])).stdout);
  return { world, installation, plant, df };
}

const present = async (...tags: string[]) => {
  const all = await docker('images', '--format={{.Repository}}:{{.Tag}}');
  return tags.filter((tag) => all.includes(tag));
};

test("lea prune says what it would remove, and removes only this lea's unused images", async () => {
  const { world, installation, plant, df } = worldApart();
  const [unused, ofDeleted] = [await plant(installation), await plant(join(world.root, 'uninstalled'))];
  const kept = [await plant(), await plant(INSTALLED), await plant(installation)];
  const container = await docker('create', kept[2], 'none');
  onTestFinished(async () => void (await docker('rm', container)));

  const { rows } = await df();
  const statuses = [unused, ...kept].map((tag) => rows.find(({ name }) => name === tag).status);
  expect(statuses).toEqual(['unused', 'others', 'others', 'running']);
  const refused = await world.lea(['prune']);
  expect(refused.stdout.match(/lea-\w+:\w+/g).sort()).toEqual([unused, ofDeleted].sort());
  expect(refused.stderr).toContain('add --yes');
  expect(await present(unused)).toEqual([unused]);

  expect((await world.lea(['prune', '--yes'])).stdout).toContain('Removed 2 of 2');
  expect(await present(unused, ofDeleted, ...kept)).toEqual(kept);
});

test('a build removes superseded images but the latest', { ...FULL, timeout: 400_000 }, async () => {
  const { world, installation, plant, df } = worldApart();
  const older = await plant(installation);
  // An image's time is in seconds.
  await new Promise((resolve) => setTimeout(resolve, 1_100));
  const newer = await plant(installation);
  appendFileSync(join(installation, 'dist/proxy.cjs'), `\n// ${older}\n`);

  const first = await world.lea(['run', 'true']);
  const built = (await world.inspect('proxy')).Config.Image;
  await world.lea(['stop']);
  onTestFinished(async () => void (await docker('rmi', built).catch(() => {})));

  expect(first.stderr).toContain(`removed what no sandbox uses any more: ${older}\n`);
  expect(await present(older, newer)).toEqual([newer]);
  const statusOf = async () => (await df()).rows.find(({ name }) => name === built).status;
  expect(await statusOf()).toBe('wanted');
  appendFileSync(join(installation, 'dist/proxy.cjs'), '\n');
  expect(await statusOf()).toBe('unused');
});

test('real sandboxes of deleted workspaces go, unless something cannot be had again', FULL, async () => {
  const { world } = worldApart();
  const [plain, snapped, held, busy] = ['plain', 'snapped', 'held', 'busy'].map((name) =>
    world.mkdir(join(world.home, name)),
  );
  const env = { LEA_BACKEND: 'bubblewrap' };
  const repository = 'git init -q; git -c user.name=a -c user.email=a@example.com commit -qm one --allow-empty';
  for (const cwd of [plain, held])
    await world.onHost(`${repository}; mkdir .vscode; echo {} >.vscode/tasks.json`, { cwd });
  await world.inside('touch a', { cwd: plain, env });
  await world.lea(['run', '--snapshot', 'touch', 'a'], { cwd: snapped, env });
  await world.inside('echo [] >.vscode/tasks.json', { cwd: held, env });
  await world.lea(['stop', '--all']);
  const run = await world.occupy([], { cwd: busy, env });
  const idOf = Object.fromEntries((await world.sandboxes()).map(({ id, workspace }) => [workspace, id]));
  for (const path of [plain, snapped, held]) rmSync(path, { recursive: true });

  const terminal = await openTerminal(world, ['prune']);
  await terminal.sees(/\[y\/N\]/);
  await terminal.press('y', 'Enter');
  await terminal.sees(/Removed 1 of 1.*exit 0/s);

  expect(existsSync(join(world.state, 'homes', idOf[plain]))).toBe(false);
  expect((await world.lea(['audit', 'verify'])).code).toBe(0);
  expect((await world.lea(['prune'])).stdout).toMatch(
    /held.*changes to held files.*\n.*snapped.*a snapshot.*\nNothing/,
  );
  expect((await world.lea(['rm', '--purge', idOf[snapped]])).stdout).toMatch(
    /Deleted the snapshot \w+, taken .* before touch/,
  );
  run.child.stdin.end();
  expect((await run.done).code).toBe(0);
});
