import { messageOf } from '../../errors.ts';
import { HEARTBEAT_MS } from '../../protocol/proxy.ts';
import { readReplaceable } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import { GuardedPaths } from '../../workspace/inventory.ts';
import { identityAt, Listing, statusAt } from '../../workspace/listing.ts';
import { findHidden, hidingSchema } from '../../workspace/mounts/hidden.ts';
import type { SandboxFiles } from '../identity.ts';
import type { Caller } from '../target.ts';
import { Checkout } from './checkout.ts';
import { keyAt } from './covers.ts';
import { heldLines } from './lines.ts';
import { readRules } from './rules.ts';

/* A checkout as a lea that is not its monitor meets it. */

/** A monitor that is busy misses a heartbeat or two, and its runs end just after it. */
const OUTLIVED_MS = 5 * HEARTBEAT_MS;

/** With the rules and the repositories of the sandbox's last start. */
export function storedCheckout(files: SandboxFiles): Checkout | undefined {
  const stored = readRules(files);
  if (!stored || !statusAt(stored.rules.workspace)) return undefined;
  const checkout = new Checkout(files, stored.rules);
  checkout.coverGit(stored.layout);
  return checkout;
}

export function notablePaths({ rules, paths }: Checkout): Set<string> {
  return new Listing(rules.workspace, paths).scan().found;
}

/** Takes the last look that a dead monitor could not, and carries what it left. `lastBeat` is given if it had runs. */
export async function settleAbandoned(
  { report }: Pick<Caller, 'report'>,
  files: SandboxFiles,
  lastBeat: number | false,
) {
  try {
    const checkout = storedCheckout(files);
    if (!checkout) return;
    const { carrier, paths, rules } = checkout;
    const lines: string[] = [];
    if (lastBeat) {
      const found = notablePaths(checkout);
      const units = await checkout.withStore((store) => store.units);
      // What had a cover, or has changed since the runs ended, is the user's. No run can set a change time.
      const isUsers = (path: string) =>
        units.some((unit) => unit.path === path && unit.identity === identityAt(path)) ||
        Number(statusAt(path)?.ctimeMs) > lastBeat + OUTLIVED_MS;
      const { held, repositories } = paths.sort(found);
      const isNew = (path: string) => Number(statusAt(path)?.birthtimeMs) > lastBeat + OUTLIVED_MS;
      const mounted = new Set([...held.filter(isUsers), ...repositories.filter(isNew)].map(keyAt));
      const findings = await checkout.settle({ found, activity: 'ending', mounted }, false);
      checkout.mover.close();
      lines.push(...heldLines(rules.workspace, { ...findings, changes: [] }, findings));
    }
    await checkout.withStore((store) => store.removeMountPoints());
    const carried = await withLock(files.gitLock, () => carrier?.carry({ isIdle: true }));
    for (const line of [...lines, ...(carried?.messages ?? []), ...((lastBeat && carrier?.unfinished()) || [])]) {
      report.warn(`in ${rules.workspace}: ${line}`);
    }
  } catch (error) {
    report.warn(`could not take over the checkout of ${files.id}: ${messageOf(error)}; its next launch does`);
  }
}

/** The files that the last launch's settings would hide now. */
export function hiddenNow(workspace: string, files: SandboxFiles): string[] {
  const before = readReplaceable(files.tracked, hidingSchema) ?? { version: 1, tracked: {} };
  const patterns = before.patterns ?? Object.keys(before.tracked);
  const paths = new GuardedPaths({ workspace, hide: patterns, hold: [], private: [] });
  const { secrets } = paths.sort(new Listing(workspace, paths).scan().found);
  const { hiding } = findHidden({ workspace, patterns, secrets, isInHistory: () => false, isBusy: false }, before);
  return hiding.hidden?.map(({ name }) => name) ?? [];
}
