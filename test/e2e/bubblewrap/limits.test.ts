import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MONITOR, pidsOf } from '../faults/support/fault.ts';
import { ROOT, World } from '../support/world.ts';

const backend = 'bubblewrap';
/** Says how many of 150 children it could start. They end with it. */
const FORKS = `perl -e 'pipe R, W; for (1 .. 150) { $child = fork // last; $child or close(W), <R>, exit; $n++ }
  $| = 1; print "$n\\n"; <STDIN>; close W; 1 while wait > 0'`;

async function cgroupsOf(world: World): Promise<string[]> {
  const [{ id }] = await world.sandboxes();
  const list = join(world.state, backend, id, 'cgroups');
  return JSON.parse(readFileSync(list, 'utf8')).paths;
}

const limitsFinding = async (world: World) =>
  JSON.parse((await world.lea(['doctor', '--json'])).stdout).find(({ code }) => code === 'backend.limits');

test('where a cgroup can be made, all guests share the limits, and it goes with the sandbox', async () => {
  const world = new World({ backend, user: ROOT, config: { limits: { pids: 96, memory: '192m', cpus: 0.5 } } });
  const hog = await world.inside('head -c 400M /dev/zero | tail >/dev/null; echo $?');
  expect(hog.stdout, hog.stderr).toBe('137\n');
  const cgroups = await cgroupsOf(world);
  const quotas = cgroups.map((path) => join(path, 'cpu.cfs_quota_us')).filter((path) => existsSync(path));
  expect(quotas.map((path) => readFileSync(path, 'utf8'))).toEqual(['50000\n']);

  // Another PATH gets another guest, whose processes count too.
  const alone = Number((await world.inside(FORKS)).stdout);
  const env = { PATH: `${world.mkdir(join(world.home, 'bin'))}:${world.env.PATH}` };
  const other = await world.occupy([], { env });
  const beside = Number((await world.inside(FORKS)).stdout);
  expect(alone).toBeLessThan(96);
  expect(beside).toBeGreaterThan(0);
  expect(beside).toBeLessThan(alone);

  for (const pid of pidsOf(world, MONITOR)) process.kill(pid, 'SIGKILL');
  await other.done;
  await world.lea(['ls']);
  expect(cgroups.filter((path) => existsSync(path))).toEqual([]);

  world.configure({});
  expect(await world.inside('true')).toMatchObject({ code: 0 });
  const limits = cgroups.map((path) => join(path, 'pids.max')).filter((path) => existsSync(path));
  expect(limits.map((path) => readFileSync(path, 'utf8'))).toEqual(['16384\n']);
  await world.lea(['stop']);
  expect(cgroups.filter((path) => existsSync(path))).toEqual([]);
});

test('with no cgroup, processes are still limited, and only the doctor speaks of the rest', async () => {
  const world = new World({ backend, config: { limits: { pids: 96 } } });

  const { stdout, stderr } = await world.inside(`ulimit -u 200 2>/dev/null; ${FORKS}`);

  expect(stderr).toBe('');
  expect(Number(stdout)).toBeGreaterThan(60);
  expect(Number(stdout)).toBeLessThan(96);
  expect(await limitsFinding(world)).toMatchObject({
    status: 'warn',
    cause: expect.stringContaining('without limits.cpus, limits.memory.'),
  });
});
