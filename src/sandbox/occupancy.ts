import { removeLease } from '../protocol/leases.ts';
import { readStatus } from '../protocol/status.ts';
import { evictAndRecord, runEvent } from '../supervision/audit/lifecycle.ts';
import { audit, policyChange } from '../supervision/audit/record.ts';
import { refuseIfStopped } from '../supervision/estop/guard.ts';
import { telling, withLock } from '../system/lock.ts';
import { holdBridge } from './bridge.ts';
import { type Entered, enter } from './lifecycle.ts';
import type { Prepared } from './preparation.ts';
import { makeDirectories } from './proxy-policy.ts';
import type { Caller } from './target.ts';
import { takeLease, vacate } from './tenancy.ts';
import { prepareView } from './view.ts';

export interface Occupancy {
  entered: Entered;
  leave(): Promise<void>;
}

/** Gives a run its place in a sandbox that is up and as wished. `rule` is for the audit log. */
export function occupy(caller: Caller, { run, wish, backend, starter }: Prepared, rule: string): Promise<Occupancy> {
  const { paths, report } = caller;
  const { files } = wish;
  const moveIn = async (): Promise<Occupancy> => {
    // Again under the lock, which a stop takes after it is written: one of the two sees the other.
    refuseIfStopped(paths);
    makeDirectories(files);
    await evictAndRecord(caller, backend, files);
    prepareView(wish.view, files);
    const tenancy = takeLease(paths, files, run, starter.label);
    try {
      const generation = readStatus(files)?.generation;
      const entered = await enter(caller, backend, wish, run);
      if (entered.started) {
        await audit(paths, { ...runEvent(files.id, run, wish.choice.name, 'started', rule), type: 'launch' });
      } else if (readStatus(files)?.generation !== generation) {
        await audit(paths, policyChange('apply', 'settings', files.id));
      }
      const releaseBridge = holdBridge(paths, backend, wish.plan, files);
      const leave = () => {
        releaseBridge();
        return withLock(files.lock, () => vacate(caller, backend, files, run)).finally(tenancy.close);
      };
      return { entered, leave };
    } catch (error) {
      removeLease(files, run);
      tenancy.close();
      throw error;
    }
  };
  return withLock(files.lock, moveIn, telling(report, `finish with ${files.id}`));
}
