import minimums from '../../../config/host-minimums.json' with { type: 'json' };
import { isVersion, upgradeFor } from '../../system/versions.ts';
import { type Finding, fail, ok, warn } from '../diagnosis.ts';
import { type EngineVersion, podmanOf } from './engine.ts';
import { engineShortfall } from './isolation.ts';
import { oldPodman } from './runtime-verdicts.ts';

const BACKPORTS = "Distributions backport fixes to old versions, so look for them in your package's changelog first.";

export function judgeEngine(version: EngineVersion): Finding[] {
  const podman = podmanOf(version);
  if (podman !== undefined) {
    const cause = oldPodman(podman) ?? `The engine is Podman ${podman}.`;
    const fix = `Use Docker Engine: Podman cannot isolate the sandbox's network from the host. If you keep it, use ${minimums.podman.minimum} or later.`;
    return [warn('host.engine', cause, fix)];
  }
  const versionOf = (name: string) => version.Components?.find(({ Name }) => Name === name)?.Version;
  return [
    // An engine that is too old to start a sandbox has a finding of its own.
    ...(engineShortfall(version) ? [] : [judgeComponent('engine', 'Docker Engine', version.Version)]),
    judgeComponent('containerd', 'containerd', versionOf('containerd')),
    judgeRunc(versionOf('runc')),
  ];
}

function judgeComponent(key: 'engine' | 'containerd' | 'runc', name: string, version: string | undefined): Finding {
  const code = `host.${key}`;
  const { minimum, fixes } = minimums[key];
  if (!isVersion(version)) {
    const fix = `Compare it with ${minimum.join(', ')} yourself: see docs/reference/backends.md#minimum-versions.`;
    return warn(code, `The version of ${name} cannot be checked here: the engine does not tell it.`, fix);
  }
  const upgrade = upgradeFor(version, minimum);
  if (upgrade === undefined) return ok(code, `${name} ${version} meets the minimum.`);
  const cause = `${name} ${version} is older than ${upgrade}, which fixes ${fixes.join(', ')}.`;
  return warn(code, cause, `Update ${name}. ${BACKPORTS}`);
}

function judgeRunc(version: string | undefined): Finding {
  const { minimum, fixes } = minimums.runc.escapes;
  const upgrade = isVersion(version) && upgradeFor(version, minimum);
  if (!upgrade) return judgeComponent('runc', 'runc', version);
  const cause = `runc ${version} is older than ${upgrade}, which fixes the container escapes ${fixes.join(', ')}.`;
  // A packager's suffix means that the number alone does not settle it.
  const isUpstream = /^v?[\d.]+(-rc\.?\d+)?$/.test(version);
  return (isUpstream ? fail : warn)('host.runc', cause, `Update runc. ${BACKPORTS}`);
}
