import { decideAdd } from '../config/list-changes.ts';
import type { Listed } from '../config/list-edits.ts';
import { lockPath } from '../config/paths.ts';
import { changeSection } from '../config/section-lists.ts';
import { auditOrWarn, policyChange } from '../supervision/audit/record.ts';
import { saveChange } from '../supervision/egress/change.ts';
import { withLock } from '../system/lock.ts';
import type { Need } from '../workspace/detect/needs.ts';
import { applyEverywhere } from './refresh.ts';
import { type Caller, findTarget, type SandboxOptions } from './target.ts';

/** Saves needs in the workspace's section of the user's settings, and applies those about egress at once. */
export async function saveNeeds(caller: Caller, options: SandboxOptions, needs: Need[]): Promise<void> {
  const { paths, report } = caller;
  const { place, overrides, files } = findTarget(caller, options);
  const lists = ['image.toolchains', 'workspace.private'].map((setting) => [
    setting,
    { add: valuesFor(needs, setting) },
  ]);
  await withLock(lockPath(paths, 'settings'), () =>
    changeSection(paths, place, overrides.configFile, Object.fromEntries(lists)),
  );
  for (const { setting, value } of needs.filter((need) => !need.setting.startsWith('egress.'))) {
    await auditOrWarn(caller, policyChange(`add ${value}`, setting, files.id));
  }

  const items = (['allow', 'hostPorts'] as const).flatMap((list) =>
    valuesFor(needs, `egress.${list}`).map((entry): Listed => ({ list, entry })),
  );
  if (items.length === 0) return;
  // Unlike `lea egress allow` it lifts no denial, since the workspace chose the entry.
  const { caveats } = await saveChange(caller, decideAdd, items, { ...options, here: true });
  for (const caveat of caveats) report.warn(caveat);
  await applyEverywhere(paths);
}

function valuesFor(needs: Need[], setting: string): string[] {
  return needs.filter((need) => need.setting === setting).map(({ value }) => value);
}
