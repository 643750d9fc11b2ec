import type { ProcessIdentity } from '../../system/processes.ts';
import { oneAtATime } from '../../system/waiting.ts';
import type { GuestProcess } from '../backend.ts';
import { SignalPause } from '../signal-pause.ts';
import type { Engine } from './engine.ts';

/** Pauses a container. `init` is its first process, where the host can see that. */
export function pauseControl(
  engine: Engine,
  id: string,
  init: Promise<ProcessIdentity | undefined> | undefined,
): Pick<GuestProcess, 'pause' | 'resume'> {
  let signals: SignalPause | undefined;
  const queue = oneAtATime();
  const inTurn = (step: () => Promise<void>) => () => queue(step);
  const isFrozen = async () => (await engine.inspectContainer(id))?.State.Paused === true;
  return {
    pause: inTurn(async () => {
      if (signals) return signals.pause();
      try {
        await engine.pauseContainer(id);
      } catch (error) {
        if (await isFrozen()) return;
        // A rootless engine may have no cgroup to freeze, but then the processes are the user's own.
        const first = await init;
        if (!first) throw error;
        signals = new SignalPause(first, { includesInit: true });
        signals.pause();
      }
    }),
    resume: inTurn(async () => {
      if (signals) return signals.resume();
      await engine.resumeContainer(id).catch(async (error) => {
        if (await isFrozen()) throw error;
      });
    }),
  };
}
