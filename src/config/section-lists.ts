import { editLists, editsFor } from './edit-list.ts';
import { resolveLayers } from './layers.ts';
import { type Place, readSettingsFiles, sectionDirectory, sectionsFor } from './load.ts';
import type { Paths } from './paths.ts';
import { DEFAULTS } from './schema.ts';
import { prepareRewrite } from './text-file.ts';
import { valueAt } from './tree.ts';
import { amended, type ListPatch, normalEntry, writtenList } from './written-list.ts';
import type { ValueEdit } from './yaml-splice.ts';

/** Saves changes to lists, by setting, and single `values` in a workspace's own section. The caller holds the lock on the settings. */
export function changeSection(
  paths: Paths,
  place: Place,
  configFile: string | undefined,
  changes: Record<string, Partial<ListPatch>>,
  values: ValueEdit[] = [],
): void {
  const { yaml } = readSettingsFiles(paths, configFile);
  const sections = sectionsFor(yaml.sections, place, paths.home);
  const own = sections.findLast((section) => sectionDirectory(section, paths.home) === place.workspace);
  const above = sections.filter((section) => section !== own).map(({ layer }) => layer);
  const inherited = resolveLayers([yaml.general, ...above]).settings;
  const root = ['workspaces', own?.directory ?? place.workspace];
  const edits = Object.entries(changes).flatMap(([setting, { add = [], remove = [] }]) => {
    const keys = setting.split('.');
    const normal = (entries: unknown) => [entries].flat().map((entry) => normalEntry(setting, entry));
    const value = valueAt(own?.layer.values, keys);
    const change = { add: normal(add), remove: normal(remove) };
    const wanted = amended(writtenList(setting, value), normal(valueAt(inherited, keys)), change);
    return editsFor(root, setting, value, wanted);
  });
  const singles = values.map(({ path, value }) => ({ path: [...root, ...path], value }));
  if (edits.length + singles.length > 0) prepareRewrite(yaml.path, editLists(yaml, edits, singles))();
}

/** Saves a change to a list for every workspace. The caller holds the lock on the settings. */
export function changeGeneral(paths: Paths, configFile: string | undefined, setting: string, change: ListPatch): void {
  const { yaml } = readSettingsFiles(paths, configFile);
  const keys = setting.split('.');
  const value = valueAt(yaml.general.values, keys);
  const inherited = [valueAt(DEFAULTS, keys)].flat().map((entry) => normalEntry(setting, entry));
  const edits = editsFor([], setting, value, amended(writtenList(setting, value), inherited, change));
  if (edits.length > 0) prepareRewrite(yaml.path, editLists(yaml, edits))();
}
