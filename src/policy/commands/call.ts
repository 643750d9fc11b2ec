import { posix } from 'node:path';

export type ToolCall = { tool: string; cwd: string } & (
  | { kind: 'shell'; line: string }
  | { kind: 'argv'; argv: string[] }
  | { kind: 'file'; access: 'read' | 'write'; paths: string[] }
  | { kind: 'other'; access: 'read' | 'write' | 'unknown' }
);

export interface CommandRules {
  autonomy: 'full' | 'supervised' | 'read-only';
  /** Names of programs and tools; `default` stands for the default list. */
  allow: string[];
  /** Entries, such as `git commit`, that need no further approval. */
  approved: string[];
  frozen: string[];
  workspace: string;
  mounts: { path: string; writable: boolean }[];
  home: string;
  tmpdir: string;
}

/** Follows the links in a path, which may hold `..`. Undefined when that cannot be done. */
export type Resolve = (absolutePath: string) => string | undefined;

export type Refusal = { outcome: 'refuse'; code: 'command' | 'estop'; rule: string; reason: string; fix?: string };

export type Ruling =
  { outcome: 'allow'; rule: string; acting: boolean } | { outcome: 'ask'; rule: string; entries: string[] } | Refusal;

/** The summary is fit for the audit log: names, and never a command's arguments. */
export type Judgement = Ruling & { summary: string };

export function refusal(rule: string, reason: string, fix?: string): Refusal {
  return { outcome: 'refuse', code: 'command', rule, reason: reason.slice(0, 300), ...(fix && { fix }) };
}

/** `/usr/bin/git` is git, but `./git` is whatever the workspace put there. */
export function programName(program: string): string {
  return program.replace(/^(\/usr(\/local)?)?\/bin\/(?=[^/]+$)/, '');
}

/** A name for the audit log. Anything odd may be a misplaced argument, and so a secret. */
export function loggedName(program: string): string {
  const name = posix.basename(program);
  return /^[\w.+:[-]{1,32}$/.test(name) ? name : '?';
}

export const FULL_RULE = 'autonomy: full';

/** The verdict on a run that needs no judging, else undefined. Every run comes here, so this loads no parser. */
export function judgeUnrestricted(
  call: ToolCall,
  rules: Pick<CommandRules, 'autonomy' | 'frozen'>,
): Judgement | undefined {
  if (call.kind !== 'argv' || rules.autonomy !== 'full' || rules.frozen.length > 0) return undefined;
  return { outcome: 'allow', rule: FULL_RULE, acting: true, summary: loggedName(call.argv[0] ?? '') };
}
