import { type Finding, ok, warn } from '../../diagnosis.ts';
import { LIMIT_NAMES, type LimitName } from './amounts.ts';
import { HOW_TO_LIMIT, settingNames } from './limiter.ts';
import { findMeans, type Means, unheld } from './means.ts';

const CODE = 'backend.limits';
const WAYS = { systemd: 'a scope of systemd', cgroup: 'a cgroup', rlimit: 'RLIMIT_NPROC, for each guest apart' };

export function judgeLimits(means: Means[] = findMeans()): Finding {
  const kindOf = (name: LimitName) => means.find(({ holds }) => holds.includes(name))?.kind;
  const held = Object.entries(WAYS).flatMap(([kind, way]) => {
    const names = LIMIT_NAMES.filter((name) => kindOf(name) === kind);
    return names.length > 0 ? `${settingNames(names)} can be held by ${way}.` : [];
  });
  const missing = unheld(LIMIT_NAMES, means);
  if (missing.length === 0) return ok(CODE, held.join(' '));
  return warn(CODE, [`Sandboxes go without ${settingNames(missing)}.`, ...held].join(' '), `${HOW_TO_LIMIT}.`);
}
