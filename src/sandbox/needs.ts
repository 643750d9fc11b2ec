import { extrasFor, readExtras } from '../config/extras.ts';
import { loadSettings } from '../config/load.ts';
import { canSubstitute, hasImage } from '../config/names.ts';
import type { Paths } from '../config/paths.ts';
import type { Settings } from '../config/schema.ts';
import { valueAt } from '../config/tree.ts';
import { EVERY_NAME } from '../policy/entries.ts';
import { HOST_LOOPBACK } from '../policy/rules.ts';
import type { Need } from '../workspace/detect/needs.ts';
import { detectNeeds } from '../workspace/detect/needs.ts';
import type { Launch } from './resolve.ts';
import type { Caller } from './target.ts';

const MAX_NAMED = 4;

/** A project runs without private directories, so they alone are not worth a line. */
const WORDING: Partial<Record<Need['setting'], (value: string) => string>> = {
  'image.toolchains': (name) => `the ${name} toolchain`,
  'egress.allow': (name) => `the ${name} preset`,
  'egress.hostPorts': (port) => `host port ${port}`,
};

/** At a workspace's first launch. */
export function suggestInit({ paths, report }: Caller, launch: Launch): void {
  const wanted = unmetNeeds(paths, launch).flatMap(({ setting, value }) => WORDING[setting]?.(value) ?? []);
  const named = wanted.slice(0, MAX_NAMED).join(', ') + (wanted.length > MAX_NAMED ? ' and more' : '');
  if (named) report.note(`this project may need ${named}; to review and save that, run: lea init`);
}

/** What the project asks for that the settings neither give nor deny, and that the backend can give. */
export function unmetNeeds(paths: Paths, launch: Pick<Launch, 'place' | 'overrides' | 'resolved' | 'choice'>): Need[] {
  const { place, overrides, resolved, choice } = launch;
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
    if (setting === 'image.toolchains') return !hasImage(choice.name);
    if (setting === 'workspace.private') return !canSubstitute(choice.name);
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
