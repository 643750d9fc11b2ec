import { existsSync, rmSync } from 'node:fs';
import * as z from 'zod';
import { shellWord } from '../../policy/text.ts';
import type { EventResult } from '../../protocol/event-words.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { readReplaceable, writeStored } from '../../system/files.ts';
import { identify, isAlive } from '../../system/processes.ts';
import { type Auditor, auditOrWarn, type HostEvent } from '../audit/record.ts';

/* An undo is written down before it changes a file, so that one which is killed is not forgotten. */

const undoSchema = z.object({
  version: z.literal(1),
  workspace: z.string(),
  to: z.string(),
  paths: z.array(z.string()),
  git: z.boolean(),
  /** The snapshot from before the first try. */
  wayBack: z.string(),
  /** Its process, until it has been logged as interrupted. */
  holder: z.object({ pid: z.number(), birth: z.string() }).optional(),
});

export type UnfinishedUndo = z.infer<typeof undoSchema>;

export function readUnfinishedUndo(files: SandboxFiles): UnfinishedUndo | undefined {
  return readReplaceable(files.undo, undoSchema);
}

export function beginUndo(files: SandboxFiles, undo: Omit<UnfinishedUndo, 'version' | 'holder'>): UnfinishedUndo {
  const begun = { version: 1 as const, ...undo, holder: identify(process.pid) };
  writeStored(files.undo, begun, { durable: true });
  return begun;
}

export function dropUnfinishedUndo(files: SandboxFiles): void {
  rmSync(files.undo, { force: true });
}

export function undoEvent(files: SandboxFiles, to: string, result: EventResult): HostEvent {
  return { sandbox: files.id, type: 'undo', actor: 'user', action: `back to ${to}`, result, rule: 'requested' };
}

export async function logInterruption(caller: Auditor, files: SandboxFiles, undo: UnfinishedUndo): Promise<void> {
  await auditOrWarn(caller, undoEvent(files, undo.to, 'interrupted'));
  const logged: UnfinishedUndo = { ...undo, holder: undefined };
  writeStored(files.undo, logged);
}

/** Its paths are absolute, since it may be run from another directory, which has files of the same names. */
export function undoCommand(
  to: string,
  { workspace, paths, git }: { workspace: string; paths: string[]; git?: boolean | undefined },
  { namesWorkspace = true } = {},
): string {
  const options = [...(git ? ['--git'] : []), ...(namesWorkspace ? ['--workspace', workspace] : [])];
  const operands = paths.map((path) => `${workspace}/${path}`);
  return `lea undo --to ${[to, ...options, ...operands].map(shellWord).join(' ')}`;
}

export function describeInterruption(undo: UnfinishedUndo) {
  return {
    cause: `An undo in ${undo.workspace} was interrupted, so only some of its files are back.`,
    fix: `To finish it: ${undoCommand(undo.to, undo)}\nTo take it back: ${undoCommand(undo.wayBack, undo)}`,
  };
}

/** Says so until the undo is finished or taken back, or a run has built on it. */
export async function reportUnfinishedUndo(caller: Auditor, files: SandboxFiles): Promise<void> {
  const undo = readUnfinishedUndo(files);
  if (!undo || (undo.holder && isAlive(undo.holder)) || !existsSync(undo.workspace)) return;
  const { cause, fix } = describeInterruption(undo);
  caller.report.warn(`${cause}\n${fix}`);
  if (undo.holder) await logInterruption(caller, files, undo);
}
