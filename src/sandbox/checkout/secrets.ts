import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { digest } from '../../system/digest.ts';
import { ifPresent, readStored, writeAtomic, writeStored } from '../../system/files.ts';
import { identityAt, statusAt } from '../../workspace/listing.ts';
import {
  type Exposed,
  findHidden,
  type Hiding,
  type HidingInputs,
  hidingSchema,
} from '../../workspace/mounts/hidden.ts';
import type { SandboxFiles } from '../identity.ts';
import { type Cover, cover } from './covers.ts';

/* A sandbox's hidden files: what is remembered of them, and their masks. */

/** Names are from the workspace's root. With `remembers`, what was found counts for the next look. */
export function lookForSecrets(
  files: SandboxFiles,
  inputs: HidingInputs,
  remembers: boolean,
): { hidden: string[]; exposed: Exposed[]; moved: string[] } {
  const before = readHiding(files);
  const { hiding, exposed } = findHidden(inputs, before);
  if (remembers && !isDeepStrictEqual(before, hiding)) writeStored(files.tracked, hiding, { durable: true });
  const present = hiding.hidden?.filter(({ name, identity }) => identityAt(join(inputs.workspace, name)) === identity);
  const hidden = present?.map(({ name }) => name) ?? [];
  const moved = hiding.hidden?.flatMap(({ name }) => (hidden.includes(name) ? [] : name)) ?? [];
  return { hidden, exposed, moved };
}

/** Whether the user has given a hidden file another name, of which no watch tells. */
export function hasNewLinks(files: SandboxFiles, workspace: string): boolean {
  const { hidden = [] } = readHiding(files);
  return hidden.some(({ name, links }) => Number(statusAt(join(workspace, name))?.nlink) > links);
}

export function hiddenIdentities(files: SandboxFiles): Set<string> {
  return new Set(readHiding(files).hidden?.map(({ identity }) => identity));
}

export function mask(files: SandboxFiles, target: string, content?: Buffer): Cover {
  return cover('hidden', { source: writeMask(files, content), target, writable: false });
}

/** Gives the path of a file with that content. */
export function writeMask(files: SandboxFiles, content: Buffer = Buffer.alloc(0)): string {
  const source = join(files.masks, digest(content));
  const kept = ifPresent(() => readFileSync(source));
  if (!kept) {
    mkdirSync(files.masks, { recursive: true, mode: 0o700 });
    writeAtomic(source, content, { mode: 0o644 });
  }
  // A damaged one is mended in place, since a warm sandbox has that very file mounted.
  else if (!kept.equals(content)) writeFileSync(source, content);
  return source;
}

function readHiding(files: SandboxFiles): Hiding {
  const fix = 'Check that git tracks no file with secrets, then delete it.';
  return readStored(files.tracked, hidingSchema, fix) ?? { version: 1, tracked: {} };
}
