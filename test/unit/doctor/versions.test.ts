import { expect, it } from 'vitest';
import { diagnosisOf } from '../../../src/backends/docker/diagnosis.ts';
import { judgeEngine } from '../../../src/backends/docker/versions.ts';
import { checkVersions, judgeKernel } from '../../../src/doctor/kernel.ts';

const DEBIAN = 'Debian GNU/Linux 12 (bookworm)';
const built = (version: string) => `#1 SMP PREEMPT_DYNAMIC Debian ${version} (2026-10-01)`;

it.each([
  ['6.1.0-50-amd64', built('6.1.192-1'), DEBIAN, 'ok', '6.1.192-1'],
  ['6.1.0-49-amd64', built('6.1.190-1'), DEBIAN, 'fail', 'older than 6.1.192-1'],
  ['6.12.107+deb13-amd64', built('6.12.107-1'), DEBIAN, 'fail', 'older than 6.12.111-1'],
  ['6.12.111+deb12-amd64', built('6.12.111-1~deb12u1'), DEBIAN, 'ok', 'is not open to'],
  ['7.3.1+deb14-amd64', built('7.3.1-1'), DEBIAN, 'ok', 'is not open to'],
  ['5.10.0-30-amd64', built('5.10.218-1'), DEBIAN, 'warn', 'no minimum for this series'],
  ['6.1.0-50-amd64', undefined, DEBIAN, 'warn', 'cannot be checked here'],
  ['6.12.107+deb13-amd64', undefined, DEBIAN, 'fail', 'older than 6.12.111'],
  ['7.2.3', '#1', DEBIAN, 'ok', "upstream's fixes"],
  ['6.18.60', '#1', DEBIAN, 'warn', 'no minimum for this series'],
  ['unknown', undefined, DEBIAN, 'warn', 'no minimum for this series'],
  ['6.8.0-60-generic', '#63-Ubuntu', 'Ubuntu 24.04 LTS', 'warn', 'no minimum for this distribution'],
  ['7.2.5-arch1-1', '#1', 'Arch Linux', 'warn', 'Upstream has the fixes'],
])('the kernel %s, %s, on %s: %s', (release, build, distribution, status, cause) => {
  const finding = judgeKernel({ release, build, distribution, isRemote: false });
  expect(finding).toMatchObject({ code: 'host.kernel', status, cause: expect.stringContaining(cause) });
});

it.each([
  [DEBIAN, 'changelog.Debian.gz'],
  ['Ubuntu 24.04 LTS', 'pro fix --dry-run'],
  ['Fedora Linux 44', 'rpm -q --changelog'],
  ['Docker Desktop', 'security notices'],
])('shows how to check the kernel on %s', (distribution, how) => {
  const { fix } = judgeKernel({ release: '5.4.1', build: undefined, distribution, isRemote: false });
  expect(fix).toContain(how);
  expect(fix).toContain('CVE-2026-74753, CVE-2026-80521, CVE-2026-80841');
});

it.each([
  ['engine', '29.8.2', 'ok', 'meets'],
  ['engine', '29.10.0', 'ok', 'meets'],
  ['engine', '28.5.2+dfsg1', 'warn', 'older than 29.8.2'],
  ['containerd', 'v1.7.36', 'ok', 'meets'],
  ['containerd', '1.6.20~ds1', 'warn', 'older than 1.7.36'],
  ['containerd', 'v2.1.9', 'warn', 'older than 2.2.9'],
  ['containerd', '2.5.0', 'ok', 'meets'],
  ['containerd', undefined, 'warn', 'cannot be checked here'],
  ['runc', '1.5.0', 'ok', 'meets'],
  ['runc', '1.5.0-rc.2', 'warn', 'older than 1.5.0-rc.3'],
  ['runc', '1.3.3', 'warn', 'older than 1.3.6'],
  ['runc', '1.3.2', 'fail', 'container escapes'],
  ['runc', '1.1.15+ds1', 'warn', 'container escapes'],
  ['runc', 'dev', 'warn', 'cannot be checked here'],
])('%s %s: %s', (Name, Version, status, cause) => {
  const findings = judgeEngine(Name === 'engine' ? { Version } : { Components: [{ Name, Version }] });
  const finding = findings.find(({ code }) => code === `host.${Name}`);
  expect(finding).toMatchObject({ status, cause: expect.stringContaining(cause) });
  if (finding?.cause.includes('older')) expect(finding.fix).toContain('backport');
});

it('leaves an engine below 28 to the check of isolation', () => {
  expect(judgeEngine({ Version: '27.5.1' }).map(({ code }) => code)).toEqual(['host.containerd', 'host.runc']);
});

it.each([
  ['5.8.4', 'The engine is Podman 5.8.4.'],
  ['5.8.3', 'The engine is Podman 5.8.3, older than 5.8.4.'],
])('warns once of Podman %s', (Version, cause) => {
  expect(judgeEngine({ Components: [{ Name: 'Podman Engine', Version }] })).toMatchObject([{ status: 'warn', cause }]);
});

it.runIf(process.platform === 'linux')('checks the kernel with no engine', async () => {
  expect(await checkVersions({ diagnosis: undefined })).toMatchObject([{ code: 'host.kernel' }]);
});

it('checks the kernel of an engine in a virtual machine', async () => {
  const engine = { version: { KernelVersion: '6.10.14-linuxkit' }, facts: { OperatingSystem: 'Docker Desktop' } };
  const [kernel] = await checkVersions({ diagnosis: diagnosisOf(engine, '/state') });
  expect(kernel.cause).toContain("The engine's kernel 6.10.14-linuxkit (Docker Desktop)");
});
