import { decideAdd } from '../../config/list-changes.ts';
import { lockPath } from '../../config/paths.ts';
import { changeSection } from '../../config/section-lists.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import { type Caller, findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { SecretStore } from '../../secrets/store.ts';
import { auditOrWarn, policyChange } from '../../supervision/audit/record.ts';
import { saveChange } from '../../supervision/egress/change.ts';
import { withLock } from '../../system/lock.ts';
import type { Addition } from './offer.ts';

/** Saves an offer in the workspace's section and the key store. */
export async function saveRegistries(caller: Caller, options: SandboxOptions, additions: Addition[]): Promise<void> {
  if (additions.length === 0) return;
  const { paths, report } = caller;
  const { place, overrides, files } = findTarget(caller, options);
  // The rules go first, so that a failure leaves no token that can publish.
  const items = additions.filter((addition) => addition.kind === 'entry');
  const { caveats } = await saveChange(caller, decideAdd, items, { ...options, here: true });
  for (const caveat of caveats) report.warn(caveat);

  const values = additions.filter((addition) => addition.kind === 'value');
  await withLock(lockPath(paths, 'settings'), () => changeSection(paths, place, overrides.configFile, {}, values));
  const keys = additions.filter((addition) => addition.kind === 'key');
  for (const { name, key } of keys) await new SecretStore(paths.state).set(name, key);
  await auditOrWarn(caller, [
    ...values.map(({ path, value }) => policyChange(`set ${value}`, path.join('.'), files.id)),
    ...keys.map(({ name }) => policyChange(`set ${name}`, 'keys')),
  ]);
  await applyEverywhere(paths);
}
