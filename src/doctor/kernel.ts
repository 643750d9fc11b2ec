import { readFileSync } from 'node:fs';
import { release as unameRelease, version as unameVersion } from 'node:os';
import minimums from '../../config/host-minimums.json' with { type: 'json' };
import { type Finding, fail, ok, warn } from '../backends/diagnosis.ts';
import { ifPresent } from '../system/files.ts';
import { isOlder, isSameSeries, isVersion, upgradeFor } from '../system/versions.ts';
import type { Check } from './groundwork.ts';

export interface Kernel {
  /** `uname -r` */
  release: string;
  /** `uname -v`, which an engine does not tell. */
  build: string | undefined;
  /** As in PRETTY_NAME of os-release. */
  distribution: string;
  /** It is an engine's, in a virtual machine. */
  isRemote: boolean;
}

const CODE = 'host.kernel';
const { fixes, debian, upstream } = minimums.kernel;
const FIXES = fixes.join(', ');
const SEARCH = `grep -E '${fixes.join('|')}'`;

const WAYS_TO_CHECK: [RegExp, string][] = [
  [/Ubuntu|Mint|Pop!_OS/i, fixes.map((name) => `pro fix --dry-run ${name}`).join('; ')],
  [/Debian/i, `zcat /usr/share/doc/linux-image-$(uname -r)/changelog.Debian.gz | ${SEARCH}`],
  [/Fedora|Red Hat|CentOS|Rocky|Alma|Amazon|SUSE/i, `rpm -q --changelog -f /lib/modules/$(uname -r) | ${SEARCH}`],
];

export const checkVersions: Check = ({ diagnosis }) => {
  if (diagnosis?.cluster) return diagnosis.versions?.() ?? [];
  const remote = diagnosis?.remoteKernel;
  const kernel = remote ? { ...remote, build: undefined, isRemote: true } : hostKernel();
  return [...(kernel ? [judgeKernel(kernel)] : []), ...(diagnosis?.versions?.() ?? [])];
};

function hostKernel(): Kernel | undefined {
  if (process.platform !== 'linux') return undefined;
  const osRelease = ifPresent(() => readFileSync('/etc/os-release', 'utf8')) ?? '';
  const distribution = /^PRETTY_NAME=["']?([^"'\n]+)/m.exec(osRelease)?.[1] ?? 'unknown';
  return { release: unameRelease(), build: unameVersion(), distribution, isRemote: false };
}

export function judgeKernel(kernel: Kernel): Finding {
  const { release, build, distribution, isRemote } = kernel;
  // Debian 12 calls every kernel 6.1.0-N. The package's version is in `uname -v`.
  const packaged = /\bDebian (\d\S+)/.exec(build ?? '')?.[1];
  const version = packaged ?? release;
  const subject = `${isRemote ? "The engine's kernel" : 'The kernel'} ${version} (${distribution})`;
  const check = howToCheck(kernel);
  const isUpstreamFixed = isVersion(version) && hasUpstreamFixes(version);

  if (packaged === undefined && !/Debian/i.test(distribution)) {
    const hint = isUpstreamFixed ? ' Upstream has the fixes at that version.' : '';
    return warn(CODE, `${subject}: lea has no minimum for this distribution.${hint}`, check);
  }
  if (isUpstreamFixed && packaged === undefined) return ok(CODE, `${subject} has upstream's fixes for ${FIXES}.`);
  if (packaged === undefined && /^\d+\.\d+\.0-\d/.test(release)) {
    return warn(CODE, `${subject} cannot be checked here: that name does not give the package's version.`, check);
  }
  const minimum = [...(packaged ? debian.minimum : []), ...upstream.minimum].find((one) => isSameSeries(version, one));
  if (minimum !== undefined && isOlder(version, minimum)) {
    return fail(CODE, `${subject} is older than ${minimum}.`, `Update the kernel and reboot. ${check}`);
  }
  if (minimum !== undefined || isUpstreamFixed) return ok(CODE, `${subject} is not open to ${FIXES}.`);
  return warn(CODE, `${subject}: lea has no minimum for this series.`, check);
}

/** A series between two listed ones is unknown. One that is newer than all began with the fixes. */
function hasUpstreamFixes(version: string): boolean {
  return upgradeFor(version, upstream.minimum) === undefined;
}

function howToCheck({ distribution, isRemote }: Kernel): string {
  const command = WAYS_TO_CHECK.find(([pattern]) => pattern.test(distribution))?.[1];
  const where = isRemote ? " in the engine's virtual machine" : '';
  const how = command ? `Check${where} with: ${command}` : "Look for them in its vendor's security notices.";
  return `It should carry the fixes for ${FIXES}. ${how}`;
}
