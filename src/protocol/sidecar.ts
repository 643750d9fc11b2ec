import * as z from 'zod';
import type { RunSpec, TerminalSize, ToGuest } from './guest.ts';
import type { OutputStream } from './output-log.ts';

/*
 * The channel between a monitor and the sidecar of an agent's pod, on an exec stream. The sidecar holds the guest's
 * channel, and writes each run's output to the pod's volume. A connection can break at any point, and a new one takes
 * its place, so input and output are numbered, and sending either twice does no harm.
 *
 *   monitor                     sidecar
 *      │ ◄──────── hello ──────────│  the runs that it has
 *      │ ───────── open ─────────► │  once: the guest may start
 *      │ ─── start, and follow ──► │  `follow` alone for a run that has started
 *      │ ───────── input ────────► │  answered by `taken`
 *      │ ◄──────── output ─────────│  answered by `got`
 *      │ ◄──────── exited ─────────│  after the last output
 *      │ ◄──────── beat ─────────► │
 *      │ ───────── end ──────────► │  ends the guest and its runs, without its help
 *      │ ◄──────── gone ───────────│  the guest has, for whatever reason
 *
 * The guest's other messages pass through.
 */

export const SIDECAR_PROTOCOL = 1;
export const BEAT_MS = 5_000;
/** Either end takes a connection that is silent for so long for broken. */
export const BROKEN_MS = 15_000;
/** How much of a run's input, or of its output, may be on its way. */
export const WINDOW_BYTES = 2 ** 20;
export const MAX_BYTES_FROM_SIDECAR = 2 ** 20;

export type ToSidecar =
  | Exclude<ToGuest, { type: 'start' }>
  /** `files` are in base64, by their names in the volume's `system/`. Without runs or a monitor, it ends after `idleSeconds`. */
  | { type: 'open'; files: Record<string, string>; idleSeconds: number }
  | { type: 'start'; spec: RunSpec }
  /** `from` counts bytes of output. */
  | { type: 'follow'; run: string; from: number }
  | { type: 'got'; run: string; upTo: number }
  /** `number` counts a run's inputs. Without `bytes`, its stdin ends. */
  | { type: 'input'; run: string; number: number; bytes?: string }
  /** Its reader has gone. */
  | { type: 'close'; run: string; stream: OutputStream }
  | { type: 'end' }
  | { type: 'beat' };

const count = z.int().nonnegative();
const run = z.string();
export const terminalSchema = z.object({ columns: count, rows: count }) satisfies z.ZodType<TerminalSize>;
const keptSchema = z.object({ id: run, terminal: terminalSchema.optional(), outputBytes: count, inputs: count });

const fromSidecar = z.discriminatedUnion('type', [
  /** `stock` names the entries of the agents' store that the image has. */
  z.object({ type: z.literal('hello'), protocol: count, runs: z.array(keptSchema), stock: z.array(z.string()) }),
  z.object({ type: z.literal(['ready', 'swept']) }),
  z.object({ type: z.literal('beat') }),
  z.object({ type: z.literal(['started', 'suspended']), run }),
  z.object({ type: z.literal('taken'), run, number: count }),
  z.object({ type: z.literal('output'), run, at: count, stream: z.enum(['stdout', 'stderr']), bytes: z.string() }),
  /** Without a code, its guest went first. */
  z.object({ type: z.literal('exited'), run, code: count.max(255).optional() }),
  z.object({ type: z.literal('stored'), isStored: z.boolean() }),
  z.object({ type: z.literal('pong'), hasProxy: z.boolean() }),
  z.object({ type: z.literal('gone') }),
]);

export type FromSidecar = z.infer<typeof fromSidecar>;
export type KeptRun = z.infer<typeof keptSchema>;
export type Hello = Extract<FromSidecar, { type: 'hello' }>;

export function parseFromSidecar(value: unknown): FromSidecar | undefined {
  return fromSidecar.safeParse(value).data;
}
