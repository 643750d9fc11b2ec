import { existsSync, writeFileSync } from 'node:fs';
import { release } from 'node:os';
import { expect, it } from 'vitest';
import { diagnosisOf } from '../../../src/backends/docker/diagnosis.ts';
import { chooseRuntime } from '../../../src/backends/docker/runtime.ts';
import { inspectRuntime } from '../../../src/backends/docker/runtime-facts.ts';
import { judgeRuntime } from '../../../src/backends/docker/runtime-verdicts.ts';
import { vetLaunch } from '../../../src/backends/docker/vetting.ts';
import { scratch } from '../support/files.ts';

const runtimeOf = (name: string, entry = {}) => chooseRuntime(name, { Runtimes: { [name]: entry } });
const kataBanner = (version: string) => `Kata Containers containerd shim (Rust): id: x, version: ${version}, commit: a`;
const OLD_RUNSC = '#!/bin/sh\ntouch "$0.ran"\necho runsc version release-20250101.0\n';

it.each([
  ['runsc', 'runsc version release-20260803.0\nspec: 1.2.0', 'met', 'gVisor release-20260803.0'],
  ['runsc', 'runsc version 0.0~20240729.0', 'unmet', 'older than release-20260803.0'],
  ['runsc', 'runsc version VERSION_MISSING', 'doubtful', 'cannot be checked here'],
  ['kata', kataBanner('4.2.0'), 'met', 'Kata 4.2.0'],
  ['kata', kataBanner('3.27.0'), 'doubtful', '4.2.0 is recommended'],
  ['kata', kataBanner('3.9.0'), 'unmet', 'older than 3.27.0'],
  ['kata', undefined, 'doubtful', 'cannot be checked here'],
])('the version of %s from %j: %s', (name, banner, state, cause) => {
  const [verdict] = judgeRuntime(runtimeOf(name), { banner }, false);
  expect(verdict).toMatchObject({ topic: 'version', state, cause: expect.stringContaining(cause) });
});

const SECCOMP_CAUSES = { met: 'applies the', unmet: 'does not apply', doubtful: 'cannot be checked here' };
const flags = (...runtimeArgs: string[]) => ({ path: '/bin/runsc', runtimeArgs });

it.each([
  ['runsc', flags('--oci-seccomp'), undefined, 'met'],
  ['runsc', flags('-oci-seccomp=true'), undefined, 'met'],
  ['runsc', flags(), undefined, 'unmet'],
  ['runsc', flags('--oci-seccomp', '--oci-seccomp=false'), undefined, 'unmet'],
  ['runsc', {}, '[runsc_config]\n  oci-seccomp = "true"', 'met'],
  ['runsc', {}, '[runsc_config]\n# oci-seccomp = "true"', 'unmet'],
  ['runsc', {}, undefined, 'doubtful'],
  ['kata', {}, '[runtime]\ndisable_guest_seccomp=false # why', 'met'],
  ['kata', {}, '[runtime]\ndisable_guest_seccomp = true\n[agent.kata]\ndisable_guest_seccomp = false', 'unmet'],
  ['kata', {}, '[runtime]\n#disable_guest_seccomp = false', 'doubtful'],
  ['kata', {}, undefined, 'doubtful'],
] as const)('seccomp under %s with %j and %j: %s', (name, entry, text, state) => {
  const [, verdict] = judgeRuntime(runtimeOf(name, entry), { config: text && { path: '/c', text } }, false);
  expect(verdict).toMatchObject({ topic: 'seccomp', state, cause: expect.stringContaining(SECCOMP_CAUSES[state]) });
});

it.each([
  ['[\n  "--announce-submounts",\n  "--xattr",\n]', true, { state: 'met' }],
  ['["--announce-submounts"] # "--xattr"', true, { state: 'unmet', fix: expect.stringContaining('--xattr') }],
  ['[]', false, undefined],
])("Kata's virtio-fs with %j, nested %s", (list, nested, expected) => {
  const config = { path: '/c', text: `[hypervisor.qemu]\nvirtio_fs_extra_args = ${list}` };
  expect(judgeRuntime(runtimeOf('kata'), { config }, nested)[2]).toEqual(expected && expect.objectContaining(expected));
});

it('finds a shim through daemon.json, and lets a drop-in win', async () => {
  const root = scratch({
    shim: `#!/bin/sh\necho '${kataBanner('4.2.0')}'\n`,
    'kata.toml': '[runtime]\ndisable_guest_seccomp = false',
    'config.d/10.toml': '[runtime]\ndisable_guest_seccomp = true',
  });
  const kata = { runtimeType: `${root}/shim`, options: { ConfigPath: `${root}/kata.toml` } };
  const daemonFile = `${root}/daemon.json`;
  writeFileSync(daemonFile, JSON.stringify({ runtimes: { kata } }));
  const facts = await inspectRuntime(runtimeOf('kata'), { isLocal: true, hostile: [], daemonFile });
  expect(judgeRuntime(runtimeOf('kata'), facts, false).map(({ state }) => state)).toEqual(['met', 'unmet']);
});

it.each([
  ['outside', 'bin/runsc', true, true],
  ['in a workspace', 'work/runsc', true, false],
  ['linked into a workspace', 'link/runsc', true, false],
  ["at a path of the engine's virtual machine", 'bin/runsc', false, false],
])('a program %s', async (_, path, isLocal, runs) => {
  const root = scratch({ 'bin/runsc': OLD_RUNSC, 'work/runsc': OLD_RUNSC, link: '-> work' });
  const runtime = runtimeOf('runsc', { path: `${root}/${path}` });
  const { banner } = await inspectRuntime(runtime, { isLocal, hostile: [`${root}/work`] });
  expect([banner !== undefined, existsSync(`${root}/${path}.ran`)]).toEqual([runs, runs]);
});

it('gives up on a silent program', async () => {
  const path = `${scratch({ runsc: '#!/bin/sh\nexec sleep 60\n' })}/runsc`;
  expect(await inspectRuntime(runtimeOf('runsc', { path }), { isLocal: true, hostile: [], deadlineMs: 50 })).toEqual(
    {},
  );
});

it.each([
  ['runsc', ['ok', 'fail', 'fail']],
  ['default', ['ok', 'warn', 'warn']],
  ['absent', ['fail', 'warn', 'warn']],
])('the doctor, with an old and bare gVisor installed and the runtime %s', async (runtime, statuses) => {
  const root = scratch({ runsc: OLD_RUNSC });
  const engine = {
    version: { KernelVersion: release() },
    facts: { Runtimes: { runc: {}, runsc: { path: `${root}/runsc` } } },
  };
  const findings = await diagnosisOf(engine, root).runtimes({ runtime, nested: false }, [`${root}/work`]);
  expect(findings.map(({ code }) => code)).toEqual(['runtime.known', 'runtime.version', 'runtime.seccomp']);
  expect(findings.map(({ status }) => status)).toEqual(statuses);
});

async function launchWarnings(runtime: object, podman?: string): Promise<string[]> {
  const warnings: string[] = [];
  await vetLaunch(
    { runtime, podman, nested: false, isLocal: true, hostile: [] },
    { warn: (text) => warnings.push(text) },
  );
  return warnings;
}

it('a launch warns of an old runtime, and refuses one that drops the profile', async () => {
  const path = `${scratch({ runsc: OLD_RUNSC })}/runsc`;
  const warnings = await launchWarnings(runtimeOf('runsc', { path, runtimeArgs: ['--oci-seccomp'] }));
  expect(warnings).toEqual([expect.stringContaining('older than release-20260803.0')]);
  await expect(launchWarnings(runtimeOf('runsc', { path }))).rejects.toThrow('does not apply the seccomp profile');
});

it('a launch warns of Podman only below the minimum', async () => {
  expect(await launchWarnings(runtimeOf('crun'), '5.8.3')).toEqual([expect.stringContaining('older than 5.8.4')]);
  expect(await launchWarnings(runtimeOf('crun'), '5.8.4')).toEqual([]);
});
