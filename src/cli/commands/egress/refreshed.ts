import { refreshAll } from '../../../sandbox/refresh.ts';
import type { Caller } from '../../../sandbox/target.ts';
import { currentCaller } from '../../caller.ts';

/** The caller, once a hand-edited list is in force, so that what a command reports is what the proxies do. */
export async function refreshedCaller(): Promise<Caller> {
  const caller = currentCaller();
  for (const { id, reason } of await refreshAll(caller.paths))
    caller.report.warn(`${id} keeps its last rules: ${reason}`);
  return caller;
}
