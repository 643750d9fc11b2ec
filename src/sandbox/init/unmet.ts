import { extrasFor, readExtras } from '../../config/extras.ts';
import { loadSettings } from '../../config/load.ts';
import type { Paths } from '../../config/paths.ts';
import type { Settings } from '../../config/schema.ts';
import { valueAt } from '../../config/tree.ts';
import { EVERY_NAME } from '../../policy/entries.ts';
import { HOST_LOOPBACK } from '../../policy/rules.ts';
import type { Need } from '../../workspace/detect/need.ts';
import { detectNeeds } from '../../workspace/detect/needs.ts';
import type { Launch } from '../resolve.ts';

/** What the project asks for that the settings neither give nor deny, and that the backend can give. */
export function unmetNeeds(
  paths: Paths,
  proposal: Pick<Launch, 'place' | 'overrides' | 'resolved' | 'choice'>,
): Need[] {
  const { place, overrides, resolved, choice } = proposal;
  const { settings } = resolved;
  // A variable can hide a list, and saving an entry again would not change that.
  const saved = loadSettings(paths, { configFile: overrides.configFile, variables: {}, flags: {} }, place).settings;
  const lasting = extrasFor(readExtras(paths, Date.now()), place, undefined).filter(({ expires }) => !expires);
  const listed = (setting: string) => [
    ...listOf(settings, setting),
    ...listOf(saved, setting),
    ...lasting.filter(({ list }) => `egress.${list}` === setting).map(({ entry }) => entry),
  ];
  const denied = listed('egress.deny');
  const isMoot = ({ setting, value }: Need): boolean => {
    if (setting === 'image.toolchains') return choice.name !== 'docker';
    if (setting === 'egress.allow') return listed(setting).includes(EVERY_NAME) || denied.includes(value);
    // With nested containers, the services run inside.
    return setting === 'egress.hostPorts' && (settings.nested || denied.includes(`${HOST_LOOPBACK}:${value}`));
  };
  return detectNeeds(place.workspace).filter((need) => !listed(need.setting).includes(need.value) && !isMoot(need));
}

export function listOf(settings: Settings, setting: string): string[] {
  const list = valueAt(settings, setting.split('.'));
  return Array.isArray(list) ? list.map(String) : [];
}
