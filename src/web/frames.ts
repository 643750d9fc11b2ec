import type { Failure } from './api.ts';

/*
 * The channel between a page and lea web: JSON on one WebSocket. A browser gives all tabs six HTTP connections between
 * them, and a WebSocket is none of those. No cookie is used, since every port of a host would be sent it.
 *
 *   page                         server
 *     │ ───────── hello ─────────► │  with a link's token, or the session that one gave
 *     │ ◄── welcome, or locked ────│
 *     │ ◄──── news, and beats ─────│
 *     │ ───────── call ──────────► │  a method or a stream
 *     │ ◄──────── items ─────────► │  only in a stream
 *     │ ◄────────  end  ─────────► │  the method's answer; or either side leaves a stream
 */

export const SOCKET_PATH = '/api/live';
export const BEAT_MS = 1_000;

export type FromPage =
  | { type: 'hello'; token?: string | undefined; session?: string | undefined }
  | { type: 'call'; id: number; name: string; parameters: unknown }
  | { type: 'item'; id: number; value: unknown }
  | { type: 'end'; id: number };

export type ToPage =
  | { type: 'welcome'; session: string }
  | { type: 'locked' | 'beat' }
  | { type: 'news'; name: string; value: unknown }
  | { type: 'item'; id: number; value: unknown }
  | { type: 'end'; id: number; value?: unknown; failure?: Failure };
