import { findPaths } from '../config/paths.ts';
import { isWithin } from '../policy/paths.ts';
import { plainText } from '../policy/text.ts';
import type { Caller } from '../sandbox/target.ts';
import { waypoints } from '../system/links.ts';
import type { Message, OpenOptions } from './api.ts';

/** The process as it is now: a later change of its variables or directory must not change an open sandbox. */
export function libraryCaller(onMessage: OpenOptions['onMessage']): Caller {
  const env = { ...process.env };
  const cwd = process.cwd();
  const tell = (level: Message['level']) => (text: string) => {
    // A listener's error must not leave a run half cleared away.
    (async () => onMessage?.({ level, text: text.split('\n').map(plainText).join('\n') }))().catch(() => {});
  };
  return { env, cwd, paths: findPaths(env, cwd), report: { note: tell('note'), warn: tell('warning') } };
}

/** lea cannot know all that the calling program loads, so it cannot make that read-only, as it does its own code. */
export function warnIfExposed({ report }: Caller, workspace: string, program = process.argv[1]): void {
  if (!program?.startsWith('/') || !waypoints(program).some((point) => isWithin(point, workspace))) return;
  report.warn(`${program} lies in the workspace, so the sandbox can change what it next runs on the host`);
}
