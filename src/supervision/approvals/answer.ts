import { existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { readExtras, writeExtras } from '../../config/extras.ts';
import { decideAllow } from '../../config/list-changes.ts';
import { lockPath, type Paths } from '../../config/paths.ts';
import { changeSection } from '../../config/section-lists.ts';
import { LeaError } from '../../errors.ts';
import { type Answer, answerPath, PATIENCE_SECONDS } from '../../protocol/questions.ts';
import { type SandboxFiles, sandboxFiles } from '../../sandbox/identity.ts';
import { ProxyControl } from '../../sandbox/proxy-control.ts';
import { startOf } from '../../sandbox/proxy-policy.ts';
import { readRecord } from '../../sandbox/record.ts';
import { refresh } from '../../sandbox/refresh.ts';
import { type Caller, findTarget } from '../../sandbox/target.ts';
import { namesIn, writeStored } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import { waitUntil } from '../../system/waiting.ts';
import { audit } from '../audit/record.ts';
import { saveChange } from '../egress/change.ts';
import { parseEntryOrRule } from '../egress/remedy.ts';
import { type Approval, waitingApprovals } from './waiting.ts';

export type Reply = 'approve' | 'always' | 'reject';

const DEADLINE_MS = 5_000;

/** Answers what waits under an id, or under the start of one, and returns when its asker has gone on. */
export async function answerApproval(caller: Caller, id: string, reply: Reply): Promise<Approval> {
  const { paths } = caller;
  const approval = await withLock(lockPath(paths, 'approvals'), async () => {
    const found = findApproval(paths, id);
    const files = sandboxFiles(paths, found.sandbox);
    const { sandbox, kind, entries } = found;
    const result = reply === 'reject' ? 'rejected' : 'approved';
    const rule = reply === 'always' ? 'always' : 'once';
    await audit(paths, { sandbox, type: 'approval', actor: 'user', action: entries.join(', ') || kind, result, rule });
    if (reply !== 'reject' && kind !== 'command') await allowHost(caller, files, found, reply === 'always');
    if (reply === 'always' && kind === 'command') await approveCommands(caller, files, found);
    writeAnswer(files, found.id, { version: 1, approved: reply !== 'reject' });
    return found;
  });
  await waitUntil(() => waitingApprovals(paths).every((other) => other.id !== approval.id), DEADLINE_MS);
  return approval;
}

function findApproval(paths: Paths, id: string): Approval {
  const isOpen = (one: Approval) => !existsSync(answerPath(sandboxFiles(paths, one.sandbox).control, one.id));
  const [found, another] = waitingApprovals(paths).filter((one) => id !== '' && one.id.startsWith(id) && isOpen(one));
  if (found && !another) return found;
  const cause = found
    ? `More than one approval starts with ${id}.`
    : `Nothing waits as ${id}: it has been answered, or its ${PATIENCE_SECONDS} seconds have passed.`;
  throw new LeaError(cause, 'See what waits with: lea approvals');
}

/** A client makes many connections, so even a passing approval lasts until the sandbox stops. */
async function allowHost(caller: Caller, files: SandboxFiles, approval: Approval, always: boolean): Promise<void> {
  const { paths } = caller;
  const item = parseEntryOrRule(approval.subject);
  const record = readRecord(files);
  const start = record && startOf(files, record.overrides);
  if (!item || !start) throw new LeaError('That can no longer be approved.', 'See: lea approvals');
  if (always) {
    await saveChange(caller, decideAllow, [item], { ...placeOf(approval), here: true });
  } else {
    const extra = { ...item, workspace: approval.workspace, start };
    await withLock(lockPath(paths, 'settings'), () => writeExtras(paths, [...readExtras(paths, Date.now()), extra]));
  }
  await apply(paths, files);
}

async function approveCommands(caller: Caller, files: SandboxFiles, approval: Approval): Promise<void> {
  const { paths } = caller;
  const { place } = findTarget(caller, placeOf(approval));
  const changes = { 'commands.approved': { add: approval.entries } };
  await withLock(lockPath(paths, 'settings'), () => changeSection(paths, place, approval.config, changes));
  await apply(paths, files);
}

function placeOf({ workspace, config }: Approval) {
  return { workspace, ...(config !== undefined && { config }) };
}

async function apply(paths: Paths, files: SandboxFiles): Promise<void> {
  const published = await withLock(files.lock, () => refresh(paths, files));
  if (published) await new ProxyControl(files).enforces(published.generation, DEADLINE_MS);
}

function writeAnswer({ control }: SandboxFiles, id: string, answer: Answer): void {
  mkdirSync(control, { recursive: true, mode: 0o700 });
  for (const name of namesIn(control).filter((each) => each.startsWith('answer-'))) {
    const age = Date.now() - statSync(join(control, name)).mtimeMs;
    if (age > 2 * PATIENCE_SECONDS * 1000) rmSync(join(control, name));
  }
  // Root's proxy is another user, and the directory keeps everyone else out.
  writeStored(answerPath(control, id), answer, { mode: 0o644 });
}
