import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { succeeds } from './faults/support/household.ts';
import { expectNothingLeft } from './faults/support/remains.ts';
import { messagesModel, startProvider } from './support/provider.ts';
import { lastRelease } from './support/release.ts';
import { INSTALLED } from './support/testbed.ts';
import { testEach } from './support/tiers.ts';
import { BACKENDS, World } from './support/world.ts';

const CALL = `curl -sSf -o /dev/null -d '{"model":"m","messages":[]}' $ANTHROPIC_BASE_URL/v1/messages`;
const fetching = (...names: string[]) =>
  `for name in ${names.join(' ')}; do curl -so /dev/null -w "$name %{http_code}\\n" $name.example; done`;
const RULES = {
  global: 200,
  here: 200,
  timed: 200,
  'denied.global': 403,
  'stopped.global': 403,
  unlisted: 403,
};
const PROBE = `${CALL}; cat ~/login; ${fetching(...Object.keys(RULES))}`;
const PROBED = `token\n${Object.entries(RULES)
  .map(([name, status]) => `${name} ${status}\n`)
  .join('')}`;

let release: string;
beforeAll(async () => {
  release = await lastRelease();
}, 300_000);

/** As npm does it: the old directory goes, whoever is using it, and a new one takes its name. */
function install(world: World, source: string): void {
  const directory = join(world.root, 'installed');
  rmSync(directory, { recursive: true, force: true });
  cpSync(source, directory, { recursive: true });
  world.program = join(directory, 'dist/lea.cjs');
}

// Only documented commands, so that this holds whatever becomes of lea's insides. The release may have images to build.
test.for(BACKENDS)('on %s, all that the last release stored opens', { timeout: 400_000 }, async (backend) => {
  const provider = await startProvider(messagesModel({ name: 'none', input: {} }));
  const world = new World({ backend, env: { ...provider.env, ANTHROPIC_API_KEY: undefined } });
  const lea = (...args: string[]) => succeeds(world, args);
  const json = async (...args: string[]) => JSON.parse(await lea(...args, '--json'));
  const events = async () =>
    (await lea('audit', '--since', '1h', '--json'))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const work = world.write('work', 'first draft\n');

  install(world, release);
  await succeeds(world, ['key', 'set', 'anthropic'], { input: provider.key });
  await lea('egress', 'allow', 'global.example');
  await lea('egress', 'deny', 'denied.global.example');
  await lea('egress', 'allow', '--here', 'here.example');
  await lea('egress', 'allow', '--for', '1h', 'timed.example');
  await lea('estop', 'domain', 'stopped.global.example');
  const first = `echo token >~/login; echo spoilt >work; ${PROBE}`;
  expect(await lea('run', '--snapshot', 'bash', '-c', first)).toBe(PROBED);
  const [[sandbox], [snapshot], logged] = await Promise.all([json('ls'), json('snapshots'), events()]);
  expect(logged).toContainEqual(expect.objectContaining({ host: 'unlisted.example', result: 'refused' }));

  install(world, INSTALLED);
  expect(await json('ls')).toMatchObject([{ id: sandbox.id, workspace: world.workspace, backend, state: 'idle' }]);
  const [snapshots, diff, usage, log] = await Promise.all([json('snapshots'), lea('diff'), json('usage'), events()]);
  expect(snapshots).toMatchObject([{ id: snapshot.id, taken: snapshot.taken }]);
  expect(diff).toMatch(/-first draft\n\+spoilt/);
  expect(usage).toMatchObject([{ sandbox: sandbox.id, model: 'm', calls: 1, total: 120 }]);
  expect(log.slice(0, logged.length)).toMatchObject(logged);

  expect(await lea('run', 'bash', '-c', PROBE)).toBe(PROBED);
  expect(provider.calls.map(({ headers }) => headers['x-api-key'])).toEqual([provider.key, provider.key]);
  const elsewhere = { cwd: world.mkdir(join(world.home, 'other')) };
  expect(await world.lea(['egress', 'check', 'here.example'], elsewhere)).toMatchObject({ code: 1 });
  await lea('resume');
  expect(await lea('run', 'bash', '-c', fetching('stopped.global'))).toBe('stopped.global 200\n');
  await lea('undo', '--yes', '--to', snapshot.id);
  expect(readFileSync(work, 'utf8')).toBe('first draft\n');

  await lea('stop');
  await expectNothingLeft(world);
  expect(await Promise.all([json('ls'), json('usage'), lea('audit', 'verify')])).toMatchObject([
    [{ id: sandbox.id, state: 'stopped' }],
    [{ calls: 2, total: 240 }],
    expect.any(String),
  ]);
});

testEach(BACKENDS, ['bubblewrap'])(
  'on %s, a sandbox that the last release is using is left to it, until lea stop',
  {
    timeout: 400_000,
  },
  async (backend) => {
    const world = new World({ backend });
    install(world, release);
    const run = await world.occupy();

    install(world, INSTALLED);
    const refusal = expect.stringMatching(/in use by another version of lea.*lea stop/s);
    expect(await world.inside('echo ran')).toMatchObject({ code: 125, stdout: '', stderr: refusal });
    expect(await world.sandboxes()).toMatchObject([{ state: 'running', runs: [{ program: 'sh' }] }]);
    run.child.stdin.write('alive\n');
    await expect.poll(run.stdout).toBe('ready\nalive\n');

    expect(await succeeds(world, ['stop'])).toMatch(/^Stopped app-/);
    expect((await run.done).code).not.toBe(0);
    expect(await world.inside('echo ran')).toMatchObject({ code: 0, stdout: 'ran\n' });
  },
);

testEach(BACKENDS, ['bubblewrap'])(
  'on %s, each worktree gets the whole of the home that the last release shared',
  { timeout: 400_000 },
  async (backend) => {
    const world = new World({ backend });
    const git = 'git -c user.name=Ann -c user.email=ann@example.org';
    await world.onHost(`git init -q && ${git} commit -q --allow-empty -m First && git worktree add -q ../tree`);
    const tree = { cwd: join(world.home, 'tree') };
    install(world, release);
    await world.inside('mkdir -p ~/.claude/projects; echo main >~/.claude/projects/talk');
    await world.inside('echo tree >>~/.claude/projects/talk', tree);

    install(world, INSTALLED);
    const talk = async (where = {}) => (await world.inside('cat ~/.claude/projects/talk', where)).stdout;
    await world.inside('echo later >>~/.claude/projects/talk', tree);
    expect([await talk(), await talk(tree)]).toEqual(['main\ntree\n', 'main\ntree\nlater\n']);

    await succeeds(world, ['rm', '--purge']);
    expect(readdirSync(join(world.state, 'homes'))).toEqual([expect.stringMatching(/^tree-/)]);
  },
);
