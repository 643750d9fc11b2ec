import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { type RunInfo, runSchema } from '../../protocol/proxy.ts';
import { KILLED } from '../../protocol/run-status.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { isRemote, readState } from '../../sandbox/state.ts';
import { readReplaceable, writeEvenIfFull } from '../../system/files.ts';
import { identify, isAlive } from '../../system/processes.ts';

/* What a task's runs are doing, as its monitor has written it down. lea's own commands are no part of it. */

const activitySchema = z.object({
  version: z.literal(1),
  monitor: z.object({ pid: z.number(), birth: z.string() }),
  /** The oldest first. One that was queued stays so until its command starts. */
  runs: z.array(z.object({ run: runSchema, stage: z.enum(['queued', 'working', 'waiting']) })),
  /** The run that ended last. */
  last: z.object({ run: z.string(), exitCode: z.number(), endedBy: z.literal('estop').optional() }).optional(),
});

export type Activity = Pick<z.infer<typeof activitySchema>, 'runs' | 'last'>;
export type Stage = Activity['runs'][number]['stage'];

/** The runs of a monitor that has died were killed with it, unless they are on a cluster. */
export function readActivity(files: SandboxFiles): Activity {
  const stored = readReplaceable(pathOf(files), activitySchema);
  if (!stored) return { runs: [] };
  const { monitor, runs, last } = stored;
  const lost = runs.at(-1);
  return lost && !isAlive(monitor) && !isRemote(readState(files))
    ? { runs: [], last: { run: lost.run.id, exitCode: KILLED } }
    : { runs, last };
}

/** Only the task's monitor calls this. */
export function writeActivity(files: SandboxFiles, activity: Activity): void {
  const stored: z.infer<typeof activitySchema> = { version: 1, monitor: identify(process.pid), ...activity };
  mkdirSync(files.directory, { recursive: true, mode: 0o700 });
  writeEvenIfFull(pathOf(files), stored);
}

export function queuedRuns(files: SandboxFiles): RunInfo[] {
  return readActivity(files).runs.flatMap(({ run, stage }) => (stage === 'queued' ? run : []));
}

function pathOf(files: SandboxFiles): string {
  return join(files.directory, 'activity.json');
}
