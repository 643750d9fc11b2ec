import { statSync } from 'node:fs';
import commands from '../../config/toolchains.json' with { type: 'json' };
import type { ResolvedSettings } from '../config/layers.ts';
import { TOOLCHAIN_NAMES, type ToolchainName } from '../config/names.ts';
import { expandHome } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { digest } from '../system/digest.ts';
import { installed } from '../system/installation.ts';
import type { Fit } from './backend.ts';

/** What the sandbox's programs come from. */
export interface ImagePlan {
  base: string;
  packages: string[];
  /** In one order, however they were listed, so that equal choices share an image. */
  toolchains: ToolchainName[];
  dockerfile: string | null;
  /** Null for the Dockerfile's directory. */
  context: string | null;
  args: Record<string, string>;
  target: string | null;
  /** Each feature's options, by its reference. That of a local feature is its directory's absolute path. */
  features: Record<string, Record<string, string>>;
}

export function imagePlan({ settings: { image } }: ResolvedSettings, home: string): ImagePlan {
  return {
    base: image.base,
    packages: image.packages,
    toolchains: TOOLCHAIN_NAMES.filter((name) => image.toolchains.includes(name)),
    dockerfile: image.dockerfile && expandHome(image.dockerfile, home),
    context: image.context && expandHome(image.context, home),
    args: asText(image.args),
    target: image.target,
    features: Object.fromEntries(
      Object.entries(image.features).map(([reference, options]) => [
        reference.startsWith('~/') ? expandHome(reference, home) : reference,
        asText(typeof options === 'string' ? { version: options } : (options ?? {})),
      ]),
    ),
  };
}

function asText(values: Record<string, unknown>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, String(value)]));
}

export function localFeatures({ features }: ImagePlan): string[] {
  return Object.keys(features).filter((reference) => reference.startsWith('/'));
}

/** The base's package manager knows no such names. */
export class UnknownPackages extends LeaError {
  static readonly CHECK =
    "Check the name, and any version, in the base's distribution (by default, at https://packages.debian.org)";
  readonly manager: string;
  readonly names: string[];

  constructor(manager: string, names: string[]) {
    const cause = `${manager} cannot find ${names.join(', ')}, as named in image.packages.`;
    super(cause, `${UnknownPackages.CHECK}, then run: lea config edit`);
    this.manager = manager;
    this.names = names;
  }
}

/** How to get a command that an image lacks. */
export function fixForMissing(command = ''): string {
  const toolchain = TOOLCHAIN_NAMES.find((name) => commands[name].includes(command));
  return toolchain
    ? `Add ${toolchain} to image.toolchains with: lea config edit. Or let lea find what the project needs: lea init`
    : 'Add its package, by running this on the host: lea install PACKAGE';
}

/** In `dist/guest`, beside the clipboard commands. */
export const GUEST_FILES = [
  'guest.cjs',
  'mcp.mjs',
  'registries.cjs',
  'init.pl',
  'enter.sh',
  'supervise.pl',
  'landlock.pl',
  'held-files.pl',
  'setup.pl',
  'npx.pl',
  'agent.pl',
  'zstd.mjs',
];

/** Changes with the proxy or the guest. They are too big to read at every launch, and a build writes only what differs. */
export function programsRevision(): string {
  const files = ['proxy.cjs', ...[...GUEST_FILES, 'bin/pbcopy', 'bin/sudo'].map((name) => `guest/${name}`)];
  return digest(
    ...files.map((name) => statSync(installed('dist', name))).map(({ size, mtimeMs }) => `${size} ${mtimeMs}`),
  );
}

/** In an image, one guest serves every launch, and a run needs only to hear what to do about a missing command. */
export function imageFit(guestKey: string): Fit {
  return {
    guestKey,
    adapt: (spec) => ({ ...spec, env: { ...spec.env, LEA_IF_MISSING: fixForMissing(spec.command[0]) } }),
  };
}
