import type { Settings } from '../config/schema.ts';
import { LeaError, messageOf } from '../errors.ts';
import type { SandboxPlan } from './backend.ts';

export interface Finding {
  /** Stable, for scripts. */
  code: string;
  status: 'ok' | 'warn' | 'fail';
  cause: string;
  /** Null when there is nothing to do. */
  fix: string | null;
}

/** The ABI of the kernel that runs get, 0 if it has no Landlock, or why it is not known. */
export type LandlockSupport = number | 'no-perl' | 'not-running';

/** What a backend can tell `lea doctor` of itself. It leaves out what does not apply to it. */
export interface Diagnosis {
  /** Throws, with the fix, unless it can build a sandbox on this machine. */
  checkUsable(settings: Settings | undefined): Promise<void>;
  /** Given where sandboxes get the kernel of another machine. */
  remoteKernel?: { release: string; distribution: string } | undefined;
  /** Given where sandboxes run on a cluster. This host's kernel is then of no account. */
  cluster?(plan: SandboxPlan): Promise<Finding[]>;
  versions?(): Finding[];
  /** No program in a `hostile` directory is asked for its version. */
  runtimes?(settings: Settings | undefined, hostile: string[]): Promise<Finding[]>;
  pools?(): Promise<Finding[]>;
  /** Given where names do not resolve inside. */
  lookups?(): Finding[];
  /** Given where the host decides which of `limits` can hold. */
  limits?(): Finding[];
  selinux?(settings: Settings): Finding[];
  /** Undefined where this host can answer. `runtime` is given when it brings a kernel of its own. */
  landlock?(
    settings: Settings,
    id: string,
  ): Promise<{ support: LandlockSupport; runtime: string | undefined } | undefined>;
  /** The walls of a running sandbox as they are, not as they were planned. */
  sandbox?(id: string, acceptsGateway: () => boolean): Promise<Finding[]>;
}

export const ok = (code: string, cause: string): Finding => ({ code, status: 'ok', cause, fix: null });
export const warn = (code: string, cause: string, fix: string): Finding => ({ code, status: 'warn', cause, fix });
export const fail = (code: string, cause: string, fix: string): Finding => ({ code, status: 'fail', cause, fix });

export function failure(code: string, error: unknown): Finding {
  return fail(code, messageOf(error), error instanceof LeaError ? error.fix : 'Mend that, then run lea doctor again.');
}
