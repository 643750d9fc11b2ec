import * as z from 'zod';
import { readReplaceable, writeEvenIfFull } from '../system/files.ts';
import type { SharedFiles } from './layout.ts';

/*
 * The channel between the host and a sandbox's proxy: files, each written by one side and replaced in one step. They
 * survive a crash of either side, and reach into a virtual machine, which a socket does not.
 *
 *   host to proxy    policy     the rules, and the keys under the seal, with a rising generation (policy.ts)
 *                    state      the sandbox's state and its runs, which the monitor writes again every few seconds
 *                    seal key   the proxy exits once it is gone
 *                    answers    to its questions (questions.ts)
 *   proxy to host    status     the generation that it enforces
 *                    refused    the keys that a server has turned down, to which the host answers with a policy
 *                    questions, token counts and logs
 *
 * The emergency stop has a file of its own (stops.ts), so that it needs no monitor.
 */

export const HEARTBEAT_MS = 5_000;
/**
 * A proxy that sees no heartbeat for so long takes its monitor for dead. While a guest is there, the monitor may be only
 * busy, so the proxy first cuts the traffic, which the next heartbeat undoes.
 */
export const SILENCE_MS = { alone: 15_000, serving: 60_000, withGuest: 600_000 };

export const runSchema = z.object({
  id: z.string(),
  program: z.string(),
  started: z.string(),
  isAgent: z.boolean(),
  isDetached: z.boolean(),
  hasTerminal: z.boolean(),
});

const startedSchema = z.object({
  status: z.enum(['starting', 'running', 'stopping']),
  /** Unknown only for a sandbox whose record is damaged, or that a lea without monitors started. */
  monitor: z.object({ pid: z.number(), birth: z.string() }).optional(),
  /** Tells this start from every other. */
  since: z.number(),
  runs: z.array(runSchema),
  /** Given while a cluster has, or may have, something that this machine lacks. `setup` is a digest of how it was started. */
  remote: z.object({ setup: z.string() }).optional(),
});

const stateSchema = z.object({
  version: z.literal(1),
  state: z.union([z.object({ status: z.literal('stopped') }), startedSchema]),
  /** Differs at each writing. The proxy looks for change and not at times, since a VM may keep another clock. */
  beat: z.string(),
});

const statusSchema = z.object({ version: z.literal(1), generation: z.number() });

/** By route, the round of the key. */
const refusedSchema = z.object({ version: z.literal(1), rounds: z.record(z.string(), z.string()) });

export type RefusedKeys = z.infer<typeof refusedSchema>['rounds'];
export type RunInfo = z.infer<typeof runSchema>;
export type StartedState = z.infer<typeof startedSchema>;
export type StateFile = z.infer<typeof stateSchema>;
export type SandboxState = StateFile['state'];

export function readStateFile(files: Pick<SharedFiles, 'state'>): StateFile | undefined {
  return readReplaceable(files.state, stateSchema);
}

export function runsIn(state: SandboxState | undefined): RunInfo[] {
  return state && 'runs' in state ? state.runs : [];
}

export function readRefusedKeys(files: SharedFiles): RefusedKeys {
  return readReplaceable(files.refusedKeys, refusedSchema)?.rounds ?? {};
}

export function writeRefusedKeys(files: Pick<SharedFiles, 'refusedKeys'>, rounds: RefusedKeys): void {
  const refused: z.infer<typeof refusedSchema> = { version: 1, rounds };
  writeEvenIfFull(files.refusedKeys, refused);
}

export function readGeneration(files: SharedFiles): number | undefined {
  return readReplaceable(files.status, statusSchema)?.generation;
}

export function writeGeneration(files: SharedFiles, generation: number): void {
  const status: z.infer<typeof statusSchema> = { version: 1, generation };
  writeEvenIfFull(files.status, status);
}
