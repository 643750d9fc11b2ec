import type { ToolCall } from '../policy/commands/call.ts';

// The hook and the proxy exchange one line of JSON each way over a tunnel.

export interface HookRequest {
  call: ToolCall;
  /** The arguments of a tool that lea does not know, for the user who is asked about it. */
  input?: string | undefined;
  /** Each path that the proxy has asked about, and where it leads, if that could be told. */
  links: [string, string | null][];
}

/** The proxy cannot see the workspace, so it may first ask where paths lead. The hook then asks again. */
export type HookReply = { allowed: true } | { refusal: string } | { follow: string[] };

/** An agent lets a call through when its hook times out, so the hook gives up first, though after an approval would. */
export const HOOK_SECONDS = { own: 75, agent: 120 };

/** The user must be able to read all that they approve. */
export const LONGEST_SUBJECT = 4_000;

/** How the hook's program exits when it has said why it refuses. */
export const HOOK_REFUSES = 2;
