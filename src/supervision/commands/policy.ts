import { loadSettings } from '../../config/load.ts';
import type { Paths } from '../../config/paths.ts';
import type { CommandPolicy } from '../../protocol/policy.ts';
import type { SandboxRecord } from '../../sandbox/record.ts';
import type { Launch } from '../../sandbox/resolve.ts';

export function commandPolicy({ resolved: { settings }, place, view }: Launch): CommandPolicy {
  return {
    ...settings.commands,
    autonomy: settings.autonomy,
    workspace: place.workspace,
    mounts: view.listed.map(({ real, writable }) => ({ path: real, writable })),
  };
}

/** With the `commands` settings as they are saved now. The level goes with the mounts, so it does not change live. */
export function withSavedCommands(
  paths: Paths,
  { overrides, place }: Pick<SandboxRecord, 'overrides' | 'place'>,
  policy: CommandPolicy,
): CommandPolicy {
  return { ...policy, ...loadSettings(paths, overrides, place).settings.commands };
}
