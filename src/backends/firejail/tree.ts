import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { INSIDE } from '../../policy/inside.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import { writeShared } from '../shared-file.ts';
import { type Moves, relocate } from './relocation.ts';

type Files = Record<string, Buffer>;

/** ssh takes another file of settings only as an option. */
export function sshWrapper(ssh: string, tree: string): Files {
  return { [`${INSIDE.guestBin}/ssh`]: Buffer.from(`#!/bin/sh\nexec ${ssh} -F ${tree}/etc/ssh/ssh_config "$@"\n`) };
}

/** What a mount would show, by the paths inside. */
export function filesOf({ source, target }: Pick<Mount, 'source' | 'target'>): Files {
  if (!statSync(source).isDirectory()) return { [target]: readFileSync(source) };
  const parts = readdirSync(source).map((name) => filesOf({ source: join(source, name), target: join(target, name) }));
  return Object.assign({}, ...parts);
}

/** Writes lea's files for the sandbox, with the paths in them moved. */
export function writeTree(tree: string, files: Files, moves: Moves): void {
  for (const [target, original] of Object.entries(files)) {
    // Latin-1 keeps every other byte as it is.
    const text = relocate(original.toString('latin1'), moves);
    const path = join(tree, target);
    mkdirSync(dirname(path), { recursive: true });
    writeShared(path, Buffer.from(text, 'latin1'), text.startsWith('#!') ? 0o755 : 0o644);
  }
}
