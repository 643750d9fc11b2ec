import type { Logger } from 'pino';
import { Journal } from '../protocol/journal.ts';
import type { ProxyContext } from './context.ts';

const SUPERVISION = ['command', 'approval', 'stop', 'message', 'mcp'];
const GAP_RETRY_MS = 1_000;

/** Writes each verdict to the sandbox's log. It throws if the log cannot be opened: such a proxy must not start. */
export function createRecorder(directory: string, sandbox: string, logger: Logger): ProxyContext['record'] {
  const traffic = { allowed: new Journal(directory, 'events'), refused: new Journal(directory, 'refusals') };
  const commands = { allowed: new Journal(directory, 'commands'), refused: new Journal(directory, 'refused-commands') };
  for (const journal of [traffic, commands].flatMap((pair) => Object.values(pair))) journal.open();
  let lost: { lines: number; since: string } | undefined;
  const noteGap = () => {
    if (!lost) return;
    try {
      const reason = `${lost.lines} lines could not be written since ${lost.since}`;
      const gap = { type: 'log', actor: 'lea', action: 'write', result: 'lost', rule: 'unwritable', reason };
      commands.allowed.append({ version: 1, time: new Date().toISOString(), sandbox, ...gap });
      lost = undefined;
    } catch {
      // There is still no room.
    }
  };
  // No further verdict need ever come.
  setInterval(noteGap, GAP_RETRY_MS).unref();
  return (attempt, verdict) => {
    const time = new Date().toISOString();
    const outcome = verdict.allowed
      ? { result: 'allowed', rule: verdict.rule }
      : { result: 'refused', rule: verdict.code, reason: verdict.reason, fix: verdict.fix };
    const { allowed, refused } = SUPERVISION.includes(attempt.type) ? commands : traffic;
    try {
      const origin = { version: 1, time, sandbox, actor: 'sandbox' } as const;
      (verdict.allowed ? allowed : refused).append(Object.assign(origin, attempt, outcome));
    } catch (error) {
      // Once for each gap, or the proxy's own output would grow with every request.
      if (!lost) logger.error(error, 'a verdict could not be logged');
      lost = { lines: (lost?.lines ?? 0) + 1, since: lost?.since ?? time };
      return;
    }
    noteGap();
  };
}
