import { decideAdd } from '../config/list-changes.ts';
import type { Listed } from '../config/list-edits.ts';
import { lockPath } from '../config/paths.ts';
import { parseProjectFile, withAdditions } from '../config/project-file.ts';
import { changeSection } from '../config/section-lists.ts';
import { type Additions, PROJECT_FILE } from '../config/trusted.ts';
import type { ValueEdit } from '../config/yaml-splice.ts';
import { auditOrWarn, policyChange } from '../supervision/audit/record.ts';
import { saveChange } from '../supervision/egress/change.ts';
import { withLock } from '../system/lock.ts';
import type { Wish } from '../workspace/detect/devcontainer.ts';
import type { Need } from '../workspace/detect/needs.ts';
import { GitFiles } from '../workspace/git/files.ts';
import { isList } from './devcontainer.ts';
import { applyEverywhere } from './refresh.ts';
import { type Caller, findTarget, type SandboxOptions } from './target.ts';
import { readProjectFile } from './trust/files.ts';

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

/** Saves what a dev container asks for in the same section. */
export async function saveWishes(caller: Caller, options: SandboxOptions, wishes: Wish[]): Promise<void> {
  const { paths } = caller;
  const { place, overrides, files } = findTarget(caller, options);
  const lists: Record<string, { add: string[] }> = {};
  for (const { path, value } of wishes.filter((wish) => isList(wish.path))) {
    lists[path.join('.')] = { add: [...(lists[path.join('.')]?.add ?? []), String(value)] };
  }
  const values = wishes.flatMap(({ path, value }): ValueEdit[] => {
    if (typeof value !== 'object') return isList(path) ? [] : [{ path, value }];
    const members = Object.entries(value).map(([name, member]) => ({ path: [...path, name], value: member }));
    return members.length > 0 ? members : [{ path, value: {} }];
  });
  await withLock(lockPath(paths, 'settings'), () => changeSection(paths, place, overrides.configFile, lists, values));
  // Not the values, which may be a project's secrets.
  await auditOrWarn(
    caller,
    wishes.map(({ key, path }) => policyChange(`add from ${key}`, path.join('.'), files.id)),
  );
}

/** Adds to the workspace's `.lea.yaml`, or writes one. */
export function writeProjectFile(workspace: string, additions: Additions): void {
  const text = withAdditions(readProjectFile(workspace), additions);
  parseProjectFile(Buffer.from(text));
  new GitFiles(workspace).write(PROJECT_FILE, text);
}

function valuesFor(needs: Need[], setting: string): string[] {
  return needs.filter((need) => need.setting === setting).map(({ value }) => value);
}
