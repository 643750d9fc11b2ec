import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Backend } from '../../backends/backend.ts';
import { hasImage } from '../../config/names.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { digest } from '../../system/digest.ts';
import { namesIn } from '../../system/files.ts';
import { realPath } from '../../system/links.ts';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';
import type { Declared } from '../../workspace/detect/versions.ts';
import { TOOLS } from './tools.ts';

/** Programs that choose a version each time that they run, so what they once said counts for nothing. */
const CHOOSER = /\/shims\/|\/corepack\/|\/(rustup|mise|volta-shim)$|\/\.cargo\/bin\//;

/** What the image or the host has of a tool. */
export interface Own {
  /** Changes when that program does. Without it, there is none to ask. */
  key?: string;
  isAbsent?: boolean;
  /** Where the host's own manager keeps the declared version. */
  directory?: string | undefined;
}

/** It runs nothing. */
export function findOwn({ env, paths }: Caller, { plan }: Launch, backend: Backend, declared: Declared): Own {
  const [name] = TOOLS.get(declared.tool)?.probe ?? [];
  if (name === undefined) return {};
  const keyOf = (...facts: unknown[]) => `${declared.tool}-${digest(JSON.stringify(facts))}`;
  if (hasImage(backend.name)) return { key: keyOf(backend.endpoint, backend.revision(plan)) };

  const program = findProgram(name, `${env.PATH ?? ''}:${dirname(process.execPath)}:${SYSTEM_PATH}`, [plan.workspace]);
  if (program === undefined) return { isAbsent: true };
  const real = realPath(program);
  if (CHOOSER.test(real)) return { directory: managedOnHost(program, paths.home, declared) };
  const { ino, size, ctimeMs } = statSync(real);
  return { key: keyOf(real, ino, size, ctimeMs) };
}

/** A sandbox without an image sees the versions of rustup, and of pyenv and its kin. */
function managedOnHost(program: string, home: string, { version, targets = [] }: Declared): string | undefined {
  const directory = realPath(dirname(program));
  if (basename(directory) === 'shims') {
    const programs = join(directory, '../versions', version, 'bin');
    return existsSync(join(programs, basename(program))) ? programs : undefined;
  }
  if (directory !== realPath(join(home, '.cargo/bin'))) return undefined;
  const toolchains = join(home, '.rustup/toolchains');
  const toolchain = namesIn(toolchains).find((name) => name.replace(/-[^-]+-unknown-linux-\w+$/, '') === version);
  if (toolchain === undefined) return undefined;
  const hasTargets = targets.every((target) => existsSync(join(toolchains, toolchain, 'lib/rustlib', target)));
  return hasTargets ? join(toolchains, toolchain, 'bin') : undefined;
}
