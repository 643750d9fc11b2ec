import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { lockPath, type Paths } from '../../config/paths.ts';
import { LeaError, messageOf, PolicyRefusal } from '../../errors.ts';
import type { EventResult, EventType } from '../../protocol/event-words.ts';
import type { LogEvent } from '../../protocol/events.ts';
import { Journal } from '../../protocol/journal.ts';
import { withLock } from '../../system/lock.ts';
import type { Reporter } from '../../system/reporter.ts';

/** `sandbox` is empty for what concerns them all. */
export type HostEvent = Omit<LogEvent, 'version' | 'time'> & { type: EventType; result: EventResult };

export interface Auditor {
  paths: Paths;
  report: Reporter;
}

const LOCK_DEADLINE_MS = 10_000;

/** The heads lie apart, so that removing the whole log shows. */
export function hostLog(paths: Paths): { directory: string; heads: string } {
  return { directory: join(paths.state, 'audit'), heads: join(paths.state, 'audit-heads') };
}

/** Adds lines to the host's own chain. It throws when it cannot, so that what was to follow does not happen. */
export async function audit(paths: Paths, what: HostEvent | HostEvent[]): Promise<void> {
  const events = [what].flat();
  const { directory, heads } = hostLog(paths);
  // An agent can have commands refused without end.
  const name = events.every(({ type, result }) => type === 'command' && result === 'refused')
    ? 'refused-commands'
    : 'host';
  const journal = new Journal(directory, name, { heads });
  const append = () => {
    const time = new Date().toISOString();
    for (const event of events) journal.append({ version: 1, time, ...event });
  };
  try {
    for (const each of [directory, heads]) mkdirSync(each, { recursive: true, mode: 0o700 });
    await withLock(lockPath(paths, 'audit'), append, { timeoutMs: LOCK_DEADLINE_MS });
  } catch (error) {
    throw new LeaError(
      `The audit log cannot be written: ${messageOf(error)}`,
      `Free some disk space, or check the permissions of ${directory}.`,
    );
  } finally {
    journal.close();
  }
}

/** For what has already happened, or must happen whatever the state of the log, as a stop must. */
export function auditOrWarn({ paths, report }: Auditor, what: HostEvent | HostEvent[]): Promise<void> {
  return audit(paths, what).catch((error) => report.warn(messageOf(error)));
}

/** A change that the user has made to what sandboxes may do. `rule` is the setting or the store that holds it. */
export function policyChange(action: string, rule: string, sandbox = ''): HostEvent {
  return { sandbox, type: 'policy', actor: 'user', action, result: 'changed', rule };
}

export function stopEvent(sandbox: string, actor: 'user' | 'lea', rule: string): HostEvent {
  return { sandbox, type: 'stop', actor, action: 'stop', result: 'stopped', rule };
}

/** Names the program and never its arguments, which may hold secrets. */
export function runEvent(sandbox: string, run: string, program: string, result: EventResult, rule: string): HostEvent {
  // A whole command line given as one word is no program's name.
  return { sandbox, type: 'run', actor: 'user', action: program.replace(/[\s=?].*/s, ''), result, rule, run };
}

/** The error's words stay out, since they can repeat what was typed. */
export function refusedLaunch(sandbox: string, kind: string, error: unknown): HostEvent {
  const [result, rule] =
    error instanceof PolicyRefusal ? (['refused', error.code] as const) : (['failed', 'error'] as const);
  return { sandbox, type: 'launch', actor: 'user', action: kind, result, rule };
}
