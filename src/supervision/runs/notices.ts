import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { messageOf } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import type { RunStatus } from '../../protocol/run-status.ts';
import { type SandboxFiles, sandboxFiles } from '../../sandbox/identity.ts';
import { recover } from '../../sandbox/lifecycle.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import { isAbandoned, readState } from '../../sandbox/state.ts';
import type { Caller } from '../../sandbox/target.ts';
import { namesIn, readReplaceable, writeStored } from '../../system/files.ts';
import { tryLock } from '../../system/lock.ts';
import { summarise } from '../../workspace/risks/summary.ts';
import { summariseRefusals } from '../egress/refusals.ts';
import { currentRisks, reportEarlierRisks } from '../risks/check.ts';
import { reportUnfinishedUndo } from '../undo/unfinished.ts';
import { readRunRecord } from './records.ts';

/* What happened while nobody was looking, and is told to whoever next runs lea. */

const noticeSchema = z.object({
  version: z.literal(1),
  run: z.string(),
  program: z.string(),
  workspace: z.string(),
  messages: z.array(z.string()),
});

const endingSchema = z.object({ version: z.literal(1), line: z.string() });
const ENDING = '.ended';

type Host = Pick<Caller, 'env' | 'paths' | 'report'>;

export function leaveNotice(files: SandboxFiles, notice: Omit<z.infer<typeof noticeSchema>, 'version'>): void {
  leave(files, `${notice.run}.json`, notice);
}

/** One line on how a run ended. */
export function leaveEnding(files: SandboxFiles, run: string, line: string): void {
  leave(files, `${run}${ENDING}`, { line });
}

function leave(files: SandboxFiles, name: string, content: object): void {
  // A sandbox that was purged during its run stays purged.
  if (!existsSync(files.directory)) return;
  mkdirSync(files.notices, { recursive: true, mode: 0o700 });
  writeStored(join(files.notices, name), { version: 1, ...content });
}

/** Nothing that goes wrong here fails the command that follows. */
export async function reportEarlier(caller: Host, only?: string): Promise<void> {
  for (const files of allSandboxFiles(caller.paths).filter(({ id }) => id === (only ?? id))) {
    try {
      await recoverIfAbandoned(caller, files);
      deliverNotices(caller, files);
      reportEarlierRisks(caller, files);
      await reportUnfinishedUndo(caller, files);
    } catch (error) {
      caller.report.warn(`could not report on ${files.id}: ${messageOf(error)}`);
    }
  }
}

/** For one who looks in on a detached run that is still going. Its end brings the whole report. */
export function reportSoFar(
  { paths, report }: Host,
  { id, sandbox, program, state, queued, detached }: RunStatus,
): void {
  if (state !== 'running' || queued || !detached) return;
  const files = sandboxFiles(paths, sandbox);
  const bookmark = readRunRecord(files, id)?.refusals;
  const risks = summarise(currentRisks(files, id).risks).lines.map((line) => `risky: ${line}`);
  const lines = [...(bookmark ? summariseRefusals(files, bookmark) : []), ...risks];
  if (lines.length > 0) report.warn([`so far from ${program} (${id}):`, ...lines].join('\n  '));
}

async function recoverIfAbandoned(caller: Host, files: SandboxFiles): Promise<void> {
  // Whoever holds the lock is at it already.
  const release = isAbandoned(readState(files)) && tryLock(files.lock);
  if (release) await recover(caller, files).finally(release);
}

function deliverNotices({ report }: Host, files: SandboxFiles): void {
  const names = namesIn(files.notices);
  for (const path of names.filter((one) => one.endsWith(ENDING)).map((name) => join(files.notices, name))) {
    const ending = readReplaceable(path, endingSchema);
    if (ending) report.note(plainText(ending.line));
    rmSync(path, { force: true });
  }
  for (const name of names.filter((one) => one.endsWith('.json'))) {
    const path = join(files.notices, name);
    const notice = readReplaceable(path, noticeSchema);
    const lines = notice?.messages.join('\n').split('\n') ?? [];
    if (notice) report.warn([`from ${notice.program} (${notice.run}) in ${notice.workspace}:`, ...lines].join('\n  '));
    else if (existsSync(path))
      report.warn(`${path} is damaged, so a run's report is lost; see lea diff --risky and lea egress denied`);
    rmSync(path, { force: true });
  }
}
