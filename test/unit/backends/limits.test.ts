import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { amountsOf, controlFiles } from '../../../src/backends/bubblewrap/limits/amounts.ts';
import { Cgroups } from '../../../src/backends/bubblewrap/limits/cgroups.ts';
import { judgeLimits } from '../../../src/backends/bubblewrap/limits/diagnosis.ts';
import { Limiter } from '../../../src/backends/bubblewrap/limits/limiter.ts';
import { findMeans } from '../../../src/backends/bubblewrap/limits/means.ts';
import { scratch } from '../support/files.ts';
import { planFrom } from '../support/plan.ts';

const TOP = '/sys/fs/cgroup';
const UNIFIED = { '/proc/self/mountinfo': `30 24 0:26 / ${TOP} rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n` };

function meansOn(files: Record<string, string>, writable: string[], more = {}) {
  return findMeans({
    uid: 1000,
    kernel: '6.1.0-9-amd64',
    read: (path) => files[path] ?? '',
    canWrite: (path) => writable.includes(path),
    find: (program) => `/usr/bin/${program}`,
    ...more,
  });
}

test("the defaults are shares of the machine, as Docker's are", () => {
  expect(amountsOf(planFrom().limits, { cores: 4, bytes: 2 ** 33 })).toEqual({ cpus: 3, memory: 2 ** 32, pids: 16384 });
  expect(controlFiles('cpus', 1.5, 2)).toEqual([['cpu.max', '150000 100000']]);
});

test("systemd's user manager holds what is delegated to it, and the doctor names the rest", () => {
  const files = {
    ...UNIFIED,
    '/proc/self/cgroup': '0::/user.slice/user-1000.slice/session-3.scope\n',
    [`${TOP}/user.slice/user-1000.slice/user@1000.service/cgroup.controllers`]: 'memory pids\n',
  };
  const means = meansOn(files, ['/run/user/1000/bus']);
  expect(means).toMatchObject([{ kind: 'systemd', holds: ['memory', 'pids'] }, { kind: 'rlimit' }]);
  expect(judgeLimits(means)).toMatchObject({ status: 'warn', cause: expect.stringContaining('without limits.cpus.') });
  expect(meansOn(files, [])).toMatchObject([{ kind: 'rlimit' }]);
});

test('a delegated cgroup is used, unless that would leave a limit that lea is under', () => {
  const files = {
    ...UNIFIED,
    '/proc/self/cgroup': '0::/mine/shell\n',
    [`${TOP}/mine/cgroup.subtree_control`]: 'cpu memory pids\n',
  };
  const writable = [`${TOP}/mine`, `${TOP}/mine/cgroup.procs`];
  const means = meansOn(files, writable);
  expect(means[0]).toEqual({ kind: 'cgroup', version: 2, parent: `${TOP}/mine`, holds: ['cpus', 'memory', 'pids'] });
  expect(judgeLimits(means).status).toBe('ok');
  expect(meansOn({ ...files, [`${TOP}/mine/shell/memory.max`]: '1000000\n' }, writable)[0].kind).toBe('rlimit');
});

test("version 1 nests the sandbox in lea's own cgroup, even where only a part is mounted", () => {
  const files = {
    '/proc/self/mountinfo': `31 30 0:27 /box ${TOP}/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n`,
    '/proc/self/cgroup': '2:cpu,cpuacct:/box/job\n1:memory:/box\n',
  };
  const parent = `${TOP}/cpu,cpuacct/job`;
  expect(meansOn(files, [parent], { uid: 0 })).toEqual([{ kind: 'cgroup', version: 1, parent, holds: ['cpus'] }]);
});

test.each([{ uid: 0 }, { kernel: '5.10.0' }])('RLIMIT_NPROC is no means with %j', (more) => {
  expect(meansOn({}, [], more)).toEqual([]);
});

test("a means that fails refuses the user's limit by name, and passes over a default", async () => {
  const root = scratch({ 'lea-x/cgroup.procs': '', 'lea-x/pids.max': '' });
  const start = async (yaml: string) => {
    const means = [{ kind: 'cgroup', version: 2, parent: root, holds: ['memory', 'pids'] }];
    const limiter = new Limiter(planFrom(yaml).limits, 'lea-x', new Cgroups('lea-x', root), means);
    await limiter.enclose(42);
    await limiter.finish(43);
  };
  await start('limits: { pids: 99 }');
  expect(readFileSync(join(root, 'lea-x/pids.max'), 'utf8')).toBe('99');
  await expect(start('limits: { memory: 1g }')).rejects.toThrow('cannot give limits.memory');
});

test("only cgroups with the sandbox's name are removed", async () => {
  const root = scratch({ 'lea-x/': '', 'other/': '' });
  const paths = ['lea-x', 'other'].map((name) => join(root, name));
  await new Cgroups('lea-x', scratch({ cgroups: JSON.stringify({ version: 1, paths }) })).remove();
  expect(paths.map((path) => existsSync(path))).toEqual([false, true]);
});
