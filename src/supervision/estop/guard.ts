import type { Backend, RunningCommand } from '../../backends/backend.ts';
import type { Paths } from '../../config/paths.ts';
import { PolicyRefusal } from '../../errors.ts';
import { NO_STOPS, type Stops } from '../../policy/stops.ts';
import { stopDirectory } from '../../protocol/layout.ts';
import { readStops, stopFile } from '../../protocol/stops.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { closeSeal } from '../../sandbox/proxy-policy.ts';

export function currentStops(paths: Paths): Stops {
  return readStops(stopDirectory(paths.state))?.stops ?? NO_STOPS;
}

/** Throws while an emergency stop forbids every launch. */
export function refuseIfStopped(paths: Paths): void {
  const directory = stopDirectory(paths.state);
  const state = readStops(directory);
  if (!state?.stops.all) return;
  const cause = state.damaged
    ? `${stopFile(directory)} is damaged or unreadable, which counts as an emergency stop.`
    : 'An emergency stop holds, so lea starts nothing.';
  throw new PolicyRefusal(cause, 'Lift it with: lea resume kill-all', { code: 'estop', rule: 'kill-all' });
}

/** A stop writes its file and then looks for runs; this starts a run and then looks at the file. One sees the other. */
export async function runUnlessStopped(
  paths: Paths,
  backend: Backend,
  files: SandboxFiles,
  start: () => Promise<RunningCommand>,
): Promise<RunningCommand> {
  try {
    refuseIfStopped(paths);
    return await start().finally(() => refuseIfStopped(paths));
  } catch (error) {
    if (error instanceof PolicyRefusal && error.code === 'estop') {
      closeSeal(files);
      // The stop may be removing it too.
      await backend.remove(files.id).catch(() => {});
    }
    throw error;
  }
}
