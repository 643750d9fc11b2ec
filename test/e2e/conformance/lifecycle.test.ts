import { join } from 'node:path';
import { expect, test } from 'vitest';
import { BEAT, isBeating } from '../support/heartbeat.ts';
import { madeUpKey, startProvider } from '../support/provider.ts';
import { describeEach, fullUnless } from '../support/tiers.ts';
import { DOCKER_AS_ROOT, EVERYWHERE, World } from '../support/world.ts';

const FETCH = 'curl -sS http://example.org/';
const FETCHED = 'hello from example.org/\n';

async function statesOf(world: World) {
  return Object.fromEntries((await world.sandboxes()).map(({ workspace, state }) => [workspace, state]));
}

async function finish(run, input = '') {
  run.child.stdin.end(input);
  return run.done;
}

describeEach(EVERYWHERE)('the life of a sandbox on $backend, as $who', (where) => {
  const tier = fullUnless(where !== DOCKER_AS_ROOT);

  test('ten launches at once give one sandbox and ten runs', async () => {
    const world = new World(where);

    const runs = await Promise.all(Array.from({ length: 10 }, () => world.occupy()));

    const sandboxes = await world.sandboxes();
    expect(sandboxes).toMatchObject([{ state: 'running', backend: world.env.LEA_BACKEND }]);
    expect(new Set(sandboxes[0].runs.map(({ id }) => id)).size).toBe(10);
    const results = await Promise.all(runs.map((run, index) => finish(run, String(index))));
    expect(results).toMatchObject(runs.map((_, index) => ({ code: 0, stdout: `ready\n${index}` })));
    expect(results.filter(({ stderr }) => stderr.includes('lea: sandbox'))).toHaveLength(1);
    expect(await world.sandboxes()).toMatchObject([{ state: 'idle', runs: [] }]);
  });

  test('stop ends one sandbox and its runs, and stop --all the rest', tier, async () => {
    const world = new World(where);
    const other = world.mkdir(join(world.home, 'other'));
    const [run] = await Promise.all([world.occupy(), world.inside('true', { cwd: other })]);
    expect((await world.lea(['ls'])).stdout).toMatch(/^app-\w+ +running +sh .*\/app\nother-\w+ +idle +- .*\/other$/m);

    expect(await world.lea(['stop'])).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Stopped app-\w+\.$/m) });
    expect(await run.done).toMatchObject({ code: 137, stderr: expect.stringContaining('the sandbox was stopped') });
    expect(await statesOf(world)).toEqual({ [world.workspace]: 'stopped', [other]: 'idle' });

    expect(await world.lea(['stop', '--all'])).toMatchObject({ code: 0 });
    expect(await statesOf(world)).toEqual({ [world.workspace]: 'stopped', [other]: 'stopped' });
    expect(await world.lea(['stop'])).toMatchObject({ code: 0, stdout: 'Nothing was running.\n' });
  });

  test('rm keeps the home, rm --purge deletes it, and neither touches the workspace', tier, async () => {
    const world = new World(where);
    // Go leaves its module cache read-only like this.
    await world.inside('mkdir ~/cache; echo home >~/cache/note; chmod 555 ~/cache; echo work >note');

    expect(await world.lea(['rm'])).toMatchObject({ code: 0 });
    expect(await world.sandboxes()).toEqual([]);
    expect(await world.inside('cat ~/cache/note note')).toMatchObject({ stdout: 'home\nwork\n' });

    expect(await world.lea(['rm', '--purge'])).toMatchObject({ code: 0 });
    expect(await world.inside('cat ~/cache/note note')).toMatchObject({ code: 1, stdout: 'work\n' });
  });

  test('a sandbox stops by itself when idle, never under a run, and starts again', tier, async () => {
    const world = new World({ ...where, config: { idleMinutes: 0.02, egress: { allow: ['example.org'] } } });

    expect(await world.inside(`sleep 3; ${FETCH}`)).toMatchObject({ code: 0, stdout: FETCHED });
    await expect.poll(() => statesOf(world), { interval: 1_000 }).toEqual({ [world.workspace]: 'stopped' });

    expect(await world.inside(FETCH)).toMatchObject({ code: 0, stdout: FETCHED });
  });

  test("what a run leaves behind outlasts other runs' ends, but not the last one's", tier, async () => {
    const world = new World(where);
    const daemon = `setsid env -i sh -c '${BEAT}' </dev/null >/dev/null 2>&1 & true`;
    const last = world.start(['run', 'bash', '-c', `${daemon}; echo ready; exec cat`]);
    await expect.poll(last.stdout, { timeout: 60_000 }).toContain('ready');

    expect(await world.inside('true')).toMatchObject({ code: 0 });
    await expect.poll(() => isBeating(world)).toBe(true);

    expect(await finish(last)).toMatchObject({ code: 0 });
    expect(await isBeating(world)).toBe(false);
  });

  test('changed settings are refused while it is busy, and applied once it is idle', tier, async () => {
    const world = new World(where);
    const env = { LEA_EGRESS_ALLOW: 'example.org' };
    const run = await world.occupy();

    const refused = await world.inside(FETCH, { env });
    expect(refused).toMatchObject({ code: 125, stdout: '' });
    expect(refused.stderr).toMatch(/is in use.*egress\.allow.*lea stop/s);
    expect((await world.inside(FETCH)).stdout).toContain('lea egress allow example.org');
    expect(await finish(run)).toMatchObject({ code: 0 });

    expect(await world.inside(FETCH, { env })).toMatchObject({ code: 0, stdout: FETCHED });
  });

  test('a launch that only lacks the key joins, and one with another key does not', tier, async () => {
    const provider = await startProvider((_call, response) => response.end('answered'));
    const world = new World({ ...where, env: provider.env });
    const call = 'curl -sS -d {} "$ANTHROPIC_BASE_URL/v1/messages"';
    await world.occupy();

    const keyless = await world.inside(call, { env: { ANTHROPIC_API_KEY: undefined } });
    expect(keyless).toMatchObject({ code: 0, stdout: 'answered' });

    const other = await world.inside(call, { env: { ANTHROPIC_API_KEY: madeUpKey() } });
    expect(other).toMatchObject({ code: 125, stderr: expect.stringContaining('the anthropic key') });
    expect(provider.calls).toMatchObject([{ headers: { 'x-api-key': provider.key } }]);
  });

  test('a misspelt --config path or key is named, and starts nothing', async () => {
    const world = new World(where);
    const file = world.write(join(world.home, 'ci.yaml'), 'idleMinutes: 5\negress:\n  alow: [example.org]\n');

    const path = await world.lea(['run', '--config', `${file}l`, 'true']);
    expect(path).toMatchObject({ code: 125, stderr: expect.stringContaining(`${file}l does not exist`) });

    const key = await world.lea(['run', '--config', file, 'true']);
    expect(key).toMatchObject({ code: 125, stderr: expect.stringContaining(`${file}:3`) });
    expect(key.stderr).toMatch(/alow.*allow/s);
    expect(await world.sandboxes()).toEqual([]);
  });

  test('a config.yaml that breaks under a running sandbox leaves its policy in force', async () => {
    const world = new World({ ...where, config: { egress: { allow: ['example.org'] } } });
    const run = world.start(['run', 'sh', '-c', `echo ready; read -r _; ${FETCH}; curl -sS http://example.net/`]);
    await expect.poll(run.stdout, { timeout: 60_000 }).toContain('ready');

    const file = world.configure('egress:\n  allow: [example.net]\n  dney: []\n');
    expect(await world.inside('true')).toMatchObject({ code: 125, stderr: expect.stringContaining(`${file}:3`) });
    expect(await world.lea(['ls'])).toMatchObject({ code: 0, stderr: expect.stringContaining('keeps its last rules') });

    const { stdout } = await finish(run, '\n');
    expect(stdout).toContain(FETCHED);
    expect(stdout).toContain('lea egress allow example.net');
  });
});
