import { judgeCall, type ToolCall } from '../../policy/commands/judge.ts';
import { type Decision, supervise } from '../../protocol/supervise.ts';
import { Tally } from '../../protocol/tally.ts';
import { ProxyControl } from '../../sandbox/proxy-control.ts';
import { commandPolicy } from '../../sandbox/proxy-policy.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { withLock } from '../../system/lock.ts';
import { askUser } from '../approvals/ask.ts';
import { currentStops } from '../estop/guard.ts';
import { resolveThrough } from './resolve.ts';

/** Decides on the host, where nothing in the sandbox has a say. */
export function decideCommand(
  caller: Caller,
  launch: Launch,
  call: ToolCall,
  signal: AbortSignal | undefined,
): Promise<Decision> {
  const { files, plan } = launch;
  return supervise(call, {
    policy: () => commandPolicy(launch),
    stops: () => currentStops(caller.paths),
    judge: (rules) => judgeCall(call, rules, resolveThrough(plan.mounts)),
    ask: (inquiry) => askUser(caller, launch, inquiry, signal),
    tally: new Tally(files, 'control'),
    exclusively: (count) =>
      withLock(files.lock, () => {
        new ProxyControl(files).makeDirectories();
        return count();
      }),
  });
}
