import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { docker, listenOutside, PRIVATE_ADDRESS } from '../support/testbed.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';
import { filesUnder, succeeds } from './support/household.ts';

const FETCH = 'curl -s example.org unlisted.example | cut -d: -f1';
const FETCHED = 'hello from example.org/\nlea refused unlisted.example\n';

/** A world with two workspaces, and the check that the sandbox of one works. */
function neighbours(backend: string, { internalHosts = [], ...settings }) {
  const world = new World({ backend, config: { egress: { allow: ['example.org'], internalHosts }, ...settings } });
  const works = async (cwd = world.workspace) => {
    const { stdout, stderr } = await world.inside(FETCH, { cwd });
    expect(stdout, stderr).toBe(FETCHED);
  };
  return { world, works, other: world.mkdir(join(world.home, 'other')) };
}

testEach([
  { backend: 'docker', refusals: 1_500 },
  ...BACKENDS.map((backend) => ({ backend, refusals: 40_000, ...FULL })),
])(
  'on $backend, a proxy carries 2,000 tunnels, and outlasts idle connections and $refusals refusals',
  { timeout: 360_000 },
  async ({ backend, refusals }) => {
    const echo = createServer((socket) => socket.on('error', () => {}).pipe(socket));
    const target = `${PRIVATE_ADDRESS}:${await listenOutside(echo, PRIVATE_ADDRESS)}`;
    onTestFinished(() => void echo.close());
    const { world, works, other } = neighbours(backend, { internalHosts: [target] });
    world.write('load.mjs', readFileSync(new URL('support/load.mjs', import.meta.url)));
    const under = async (kind: string, count: number) => {
      const load = world.start(['run', '--quiet', 'node', 'load.mjs', kind, String(count), target]);
      if (kind === 'refusals') await works(other);
      await expect.poll(() => load.stdout() || load.stderr(), { timeout: 110_000 }).toMatch(/\n/);
      if (kind === 'idle') await works(other);
      load.child.stdin.end();
      const { code, stdout, stderr } = await load.done;
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    };

    expect(await under('tunnels', 2_000)).toEqual({ carried: 2_000 });
    expect(await under('idle', 10_000)).toEqual({ connected: 10_000 });
    await works();
    expect(await under('refusals', refusals)).toEqual({ 403: refusals });
    await works();

    if (backend === 'docker') expect((await world.inspect('proxy')).RestartCount).toBe(0);
    const logs = filesUnder(world.state).filter((file) => /\/app-\w+\/log\/refusals-/.test(file));
    const lines = logs.flatMap((file) => readFileSync(file, 'utf8').trimEnd().split('\n'));
    expect(lines).toHaveLength(refusals + 2);
    // However long a request is, its line is short, and a file ends with the line that takes it past 16 MiB.
    expect(lines.filter((line) => line.length > 1024)).toEqual([]);
    for (const file of logs) expect(readFileSync(file).length).toBeLessThan((16 << 20) + 1024);
    await succeeds(world, ['audit', 'verify']);
  },
);

/** Each has an end of its own, so that it could not harm the machine even without the limits. */
const HOGS = {
  'a fork bomb': {
    script: 'bomb() { if (($1)); then bomb $(($1 - 1)) & bomb $(($1 - 1)) & fi; sleep 120; }; bomb 8',
    sign: /fork: .*Resource temporarily unavailable/,
  },
  'a memory hog': {
    script: 'head -c 600M /dev/zero | tail >/dev/null; echo "hog: $?" >&2; exec sleep 120',
    sign: /hog: 137/,
  },
};

test.each(Object.keys(HOGS))('%s is held to its limits, and its sandbox works again', async (name) => {
  const { script, sign } = HOGS[name];
  const { world, works, other } = neighbours('docker', { limits: { pids: 96, memory: '192m', cpus: 0.5 } });
  const run = world.start([
    'run',
    '--quiet',
    'timeout',
    '-s',
    'KILL',
    '120',
    'bash',
    '-c',
    `echo ready; read; ${script}`,
  ]);
  await expect.poll(() => run.stdout() || run.stderr(), { timeout: 60_000 }).toBe('ready\n');
  const { HostConfig, Id } = await world.inspect('agent');
  expect(HostConfig).toMatchObject({ PidsLimit: 96, Memory: 192 << 20, MemorySwap: 192 << 20, NanoCpus: 5e8 });

  run.child.stdin.write('\n');
  await expect.poll(run.stderr, { timeout: 40_000 }).toMatch(sign);
  await works(other);
  expect((await docker('top', Id)).split('\n').length - 1).toBeLessThanOrEqual(96);

  run.child.kill('SIGTERM');
  await run.done;
  await works();
  expect((await world.inside('grep -lx sleep /proc/[0-9]*/comm')).stdout).toBe('');
  await succeeds(world, ['audit', 'verify']);
});
