import minimums from '../../../config/host-minimums.json' with { type: 'json' };
import { isOlder } from '../../system/versions.ts';
import type { Runtime } from './runtime.ts';

/** A part is missing when it cannot be had from here. */
export interface RuntimeFacts {
  /** What its program prints for `--version`. */
  banner?: string;
  /** Its TOML settings, with any drop-ins after them. */
  config?: { path: string; text: string };
}

type Judgement = { state: 'met'; cause: string } | { state: 'unmet' | 'doubtful'; cause: string; fix: string };
export type RuntimeVerdict = Judgement & { topic: 'version' | 'seccomp' | 'xattr' };

const met = (cause: string): Judgement => ({ state: 'met', cause });
const unmet = (cause: string, fix: string): Judgement => ({ state: 'unmet', cause, fix });
const doubtful = (cause: string, fix: string): Judgement => ({ state: 'doubtful', cause, fix });

export function oldPodman(version: string): string | undefined {
  const { minimum } = minimums.podman;
  return isOlder(version, minimum) ? `The engine is Podman ${version}, older than ${minimum}.` : undefined;
}

export function judgeRuntime(runtime: Runtime, facts: RuntimeFacts, nested: boolean): RuntimeVerdict[] {
  if (runtime.family === 'host-kernel') return [];
  const isKata = runtime.family === 'kata';
  return [
    { topic: 'version', ...(isKata ? kataVersion : gvisorVersion)(runtime, facts) },
    { topic: 'seccomp', ...(isKata ? kataSeccomp : gvisorSeccomp)(runtime, facts) },
    ...(isKata && nested ? [{ topic: 'xattr' as const, ...kataXattr(runtime, facts) }] : []),
  ];
}

function gvisorVersion({ name }: Runtime, { banner = '' }: RuntimeFacts): Judgement {
  // Upstream says release-20260803.0, and Debian 0.0~20240729.0.
  const date = /^runsc version (?:release-|0\.0~)?(\d{8}\.\d+)/m.exec(banner)?.[1];
  return judgeVersion(name, 'gVisor', date && `release-${date}`, minimums.gvisor.minimum);
}

function kataVersion({ name }: Runtime, { banner = '' }: RuntimeFacts): Judgement {
  const version = /(?:version|kata-runtime)\s*: (\d+\.\d+\.\d+[\w.-]*)/.exec(banner)?.[1];
  const { minimum, recommended } = minimums.kata;
  if (version === undefined || isOlder(version, minimum) || !isOlder(version, recommended)) {
    return judgeVersion(name, 'Kata', version, minimum);
  }
  const cause = `The runtime ${name} is Kata ${version}, and ${recommended} is recommended.`;
  return doubtful(cause, 'Update it: see docs/reference/backends.md#runtimes.');
}

function judgeVersion(name: string, product: string, version: string | undefined, minimum: string): Judgement {
  const fix = `Use ${product} ${minimum} or later: see docs/reference/backends.md#runtimes.`;
  if (version === undefined) return doubtful(`The version of the runtime ${name} cannot be checked here.`, fix);
  const subject = `The runtime ${name} is ${product} ${version}`;
  return isOlder(version, minimum) ? unmet(`${subject}, older than ${minimum}.`, fix) : met(`${subject}.`);
}

function gvisorSeccomp({ name, path, args }: Runtime, { config }: RuntimeFacts): Judgement {
  if (path) {
    const flag = args.findLast((arg) => /^--?oci-seccomp(=|$)/.test(arg));
    const fix = 'Add --oci-seccomp to its runtimeArgs in daemon.json, and reload the engine.';
    return judgeSeccomp(name, flag !== undefined && isTrue(flag.split('=')[1] ?? 'true'), fix);
  }
  const applies = config && isTrue(settingOf(config.text, 'runsc_config', 'oci-seccomp') ?? 'false');
  const fix = `Set oci-seccomp = "true" under [runsc_config] in ${config?.path ?? "its shim's ConfigPath"}.`;
  return judgeSeccomp(name, applies, fix);
}

function kataSeccomp({ name }: Runtime, { config }: RuntimeFacts): Judgement {
  const disabled = config && settingOf(config.text, 'runtime', 'disable_guest_seccomp');
  const fix = `Set disable_guest_seccomp = false under [runtime] in ${config?.path ?? 'its configuration.toml'}.`;
  return judgeSeccomp(name, disabled === undefined ? undefined : disabled === 'false', fix);
}

function judgeSeccomp(name: string, applies: boolean | undefined, fix: string): Judgement {
  if (applies) return met(`The runtime ${name} applies the seccomp profile.`);
  if (applies === false) return unmet(`The runtime ${name} does not apply the seccomp profile.`, fix);
  return doubtful(`Whether the runtime ${name} applies the seccomp profile cannot be checked here.`, fix);
}

function kataXattr({ name }: Runtime, { config }: RuntimeFacts): Judgement {
  const fix = `Add "--xattr" to virtio_fs_extra_args in ${config?.path ?? 'its configuration.toml'}.`;
  if (!config) return doubtful(`Whether the runtime ${name} shares extended attributes cannot be checked here.`, fix);
  return /["']--xattr["']/.test(settingOf(config.text, 'hypervisor', 'virtio_fs_extra_args') ?? '')
    ? met(`The runtime ${name} shares extended attributes.`)
    : unmet(`The runtime ${name} does not share extended attributes, which nested containers need.`, fix);
}

/** As Go's flags read it. */
function isTrue(value: string): boolean {
  return /^["']?(1|t|T|true|True|TRUE)["']?$/.test(value);
}

/** The last value of a key in a TOML table or its subtables, as written. Enough for one word or a list of them. */
export function settingOf(toml: string, table: string, key: string): string | undefined {
  const assignment = new RegExp(`^[ \\t]*"?${key}"?[ \\t]*=[ \\t]*(\\[[^\\]]*\\]|\\S+)`, 'gm');
  return toml
    .replace(/#.*/g, '')
    .split(/^[ \t]*\[/m)
    .filter((section) => section.split(/[.\]]/, 1)[0]?.trim() === table)
    .flatMap((section) => [...section.matchAll(assignment)])
    .at(-1)?.[1];
}
