import type { Engine, EngineFacts, EngineVersion } from '../backends/docker/engine.ts';
import type { ResolvedSettings } from '../config/layers.ts';
import type { BackendName } from '../config/names.ts';
import { LeaError, messageOf } from '../errors.ts';
import type { Caller, SandboxTarget } from '../sandbox/target.ts';

export interface Finding {
  /** Stable, for scripts. */
  code: string;
  status: 'ok' | 'warn' | 'fail';
  cause: string;
  /** Null when there is nothing to do. */
  fix: string | null;
}

/** What checks share. A part is missing when an earlier finding says why, and checks that need it then say nothing. */
export interface Examination {
  caller: Caller;
  target: SandboxTarget;
  resolved: ResolvedSettings | undefined;
  /** Given once it has answered. */
  backend: BackendName | undefined;
  engine: { api: Engine; version: EngineVersion; facts: EngineFacts } | undefined;
}

export type Check = (examination: Examination) => Finding[] | Promise<Finding[]>;

export const ok = (code: string, cause: string): Finding => ({ code, status: 'ok', cause, fix: null });
export const warn = (code: string, cause: string, fix: string): Finding => ({ code, status: 'warn', cause, fix });
export const fail = (code: string, cause: string, fix: string): Finding => ({ code, status: 'fail', cause, fix });

export function failure(code: string, error: unknown): Finding {
  return fail(code, messageOf(error), error instanceof LeaError ? error.fix : 'Mend that, then run lea doctor again.');
}
