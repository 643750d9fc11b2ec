import { statSync } from 'node:fs';
import commands from '../../config/toolchains.json' with { type: 'json' };
import type { ResolvedSettings } from '../config/layers.ts';
import { TOOLCHAIN_NAMES, type ToolchainName } from '../config/names.ts';
import { expandHome } from '../config/paths.ts';
import { digest } from '../system/digest.ts';
import { installed } from '../system/installation.ts';

/** What the sandbox's programs come from. */
export interface ImagePlan {
  base: string;
  packages: string[];
  /** In one order, however they were listed, so that equal choices share an image. */
  toolchains: ToolchainName[];
  dockerfile: string | null;
}

export function imagePlan({ settings: { image } }: ResolvedSettings, home: string): ImagePlan {
  return {
    base: image.base,
    packages: image.packages,
    toolchains: TOOLCHAIN_NAMES.filter((name) => image.toolchains.includes(name)),
    dockerfile: image.dockerfile && expandHome(image.dockerfile, home),
  };
}

/** How to get a command that an image lacks. */
export function fixForMissing(command = ''): string {
  const toolchain = TOOLCHAIN_NAMES.find((name) => commands[name].includes(command));
  return toolchain
    ? `Add ${toolchain} to image.toolchains with: lea config edit. Or let lea find what the project needs: lea init`
    : 'Add its Debian package to image.packages with: lea config edit';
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
];

/** Changes with the proxy or the guest. They are too big to read at every launch, and a build writes only what differs. */
export function programsRevision(): string {
  const files = ['proxy.cjs', ...[...GUEST_FILES, 'bin/pbcopy'].map((name) => `guest/${name}`)];
  return digest(
    ...files.map((name) => statSync(installed('dist', name))).map(({ size, mtimeMs }) => `${size} ${mtimeMs}`),
  );
}
