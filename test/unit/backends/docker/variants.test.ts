import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import profile from '../../../../seccomp/profile.json';
import { profileWith } from '../../../../src/backends/docker/containers.ts';
import { chooseRuntime, proxyRuntime } from '../../../../src/backends/docker/runtime.ts';
import { withSelinux } from '../../../../src/backends/docker/selinux.ts';
import { complaint } from '../../support/errors.ts';

const actionsFor = (call, { syscalls }) =>
  syscalls.filter(({ names }) => names.includes(call)).map(({ action }) => action);

it('allows clone3 for gVisor alone', () => {
  expect(profileWith([])).toEqual(profile);
  expect(actionsFor('clone3', profileWith([]))).toEqual(['SCMP_ACT_ERRNO']);
  expect(actionsFor('clone3', profileWith(['gvisor']))).toEqual(['SCMP_ACT_ALLOW']);
});

const Runtimes = { runc: {}, safe: { path: '/usr/local/bin/runsc' }, vm: { runtimeType: 'io.containerd.kata.v2' } };

it("tells a runtime's family by what it runs, and keeps the proxy off a second kernel", () => {
  const engine = { Runtimes, DefaultRuntime: 'safe' };
  expect(['runc', 'safe', 'vm', 'default'].map((name) => chooseRuntime(name, engine).family)).toEqual([
    'host-kernel',
    'gvisor',
    'kata',
    'gvisor',
  ]);
  expect([proxyRuntime(engine), proxyRuntime({ Runtimes, DefaultRuntime: 'runc' })]).toEqual(['runc', undefined]);
  expect(complaint(() => chooseRuntime('constructor', engine))).toContain('It knows runc, safe, vm');
});

const bind = (path, ReadOnly) => ({ Type: 'bind', Source: path, Target: path, ReadOnly });
const spec = { HostConfig: { Mounts: [bind('/state/agents', true), bind('/code/shop', false)] } };

it("relabels lea's own files for SELinux, and the workspace only on request", () => {
  const labelled = (selinuxRelabel) =>
    withSelinux(spec, { mounts: [{ source: '/code/shop', target: '/code/shop' }], selinuxRelabel }).HostConfig;
  expect(labelled(false)).toEqual({ Binds: ['/state/agents:/state/agents:ro,z'], Mounts: [bind('/code/shop', false)] });
  expect(labelled(true)).toEqual({
    Binds: ['/state/agents:/state/agents:ro,z', '/code/shop:/code/shop:rw,z'],
    Mounts: [],
  });
});

it('puts a workspace that cannot be read down to SELinux, and offers to relabel it', () => {
  const [variable] = withSelinux(spec, { mounts: [] }).Env;
  const { status, stderr } = spawnSync('env', [
    variable,
    'LEA_WORKSPACE=/no/such/workspace',
    'sh',
    'src/guest/enter.sh',
    'true',
  ]);
  expect([status, String(stderr)]).toEqual([
    125,
    expect.stringMatching(/SELinux has probably denied.*selinuxRelabel: true.*:z/),
  ]);
});
