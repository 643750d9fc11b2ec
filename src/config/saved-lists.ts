import { isDeepStrictEqual } from 'node:util';
import { parseConfFile } from './conf-file.ts';
import { editLists, editsFor, respelt } from './edit-list.ts';
import { type Extra, readExtras, writeExtras } from './extras.ts';
import { applyLayer } from './layers.ts';
import { LIST_NAMES, type ListName, type Lists, listsIn } from './lists.ts';
import { type SettingsFiles, sectionDirectory } from './load.ts';
import type { Paths } from './paths.ts';
import { DEFAULTS } from './schema.ts';
import { prepareRewrite, readTextFile } from './text-file.ts';
import { type KeyPath, valueAt } from './tree.ts';
import { type Additions, allTrusted } from './trusted.ts';
import { splitList, variableLayers, variableOf } from './variables.ts';
import { type WrittenList, writtenList } from './written-list.ts';
import type { ListEdit } from './yaml-splice.ts';

export type WrittenLists = Partial<Record<ListName, WrittenList>>;

export interface SavedSection {
  /** As written under `workspaces`. */
  key: string;
  /** With `~` and links resolved. */
  directory: string;
  lists: WrittenLists;
}

/** Every egress list that lea can edit, as plain data with the entries in normal form. */
export interface SavedLists {
  /** The top of config.yaml, with the defaults filled in. */
  general: WrittenLists;
  sections: SavedSection[];
  /** What trusted projects add, by workspace. lea cannot edit those. */
  projects?: Map<string, Lists>;
  conf: Lists;
  extras: Extra[];
}

export function readSavedLists(paths: Paths, { yaml, assignments }: SettingsFiles, now: number): SavedLists {
  const confLayers = assignments.flatMap(({ name, value, line }) =>
    variableLayers(name, value, 'lea.conf', `${paths.variablesFile}:${line}`),
  );
  for (const layer of confLayers) applyLayer(DEFAULTS, layer);
  return {
    general: { ...listsIn(DEFAULTS), ...writtenIn(yaml.general.values) },
    sections: yaml.sections.map((section) => ({
      key: section.directory,
      directory: sectionDirectory(section, paths.home),
      lists: writtenIn(section.layer.values),
    })),
    projects: new Map(allTrusted(paths).map(({ workspace, additions }) => [workspace, egressListsIn(additions)])),
    conf: Object.assign({}, ...confLayers.map(({ values }) => listsIn(values))),
    extras: readExtras(paths, now),
  };
}

/** Writes what differs, once every edit is known to be sound. Gives the settings files that changed. */
export function writeSavedLists(
  paths: Paths,
  { yaml }: SettingsFiles,
  before: SavedLists,
  after: SavedLists,
): string[] {
  const values = new Map(yaml.sections.map(({ directory, layer }) => [directory, layer.values]));
  const earlier = new Map(before.sections.map(({ key, lists }) => [key, lists]));
  const yamlEdits = [
    ...editsUnder([], yaml.general.values, before.general, after.general),
    ...after.sections.flatMap(({ key, lists }) =>
      editsUnder(['workspaces', key], values.get(key), earlier.get(key) ?? {}, lists),
    ),
  ];
  const texts = new Map<string, string>();
  if (yamlEdits.length > 0) texts.set(yaml.path, editLists(yaml, yamlEdits));
  if (!isDeepStrictEqual(before.conf, after.conf)) {
    texts.set(paths.variablesFile, editConf(paths.variablesFile, before.conf, after.conf));
  }
  for (const write of [...texts].map(([path, text]) => prepareRewrite(path, text))) write();
  if (!isDeepStrictEqual(before.extras, after.extras)) writeExtras(paths, after.extras);
  return [...texts.keys()];
}

function egressListsIn(additions: Additions): Lists {
  return listsIn({ egress: Object.fromEntries(LIST_NAMES.map((list) => [list, additions[`egress.${list}`]])) });
}

function writtenIn(values: unknown): WrittenLists {
  const lists = LIST_NAMES.map((list) => [list, writtenList(`egress.${list}`, valueAt(values, ['egress', list]))]);
  return Object.fromEntries(lists.filter(([, written]) => written));
}

function changedLists(before: WrittenLists, after: WrittenLists): ListName[] {
  return LIST_NAMES.filter((list) => !isDeepStrictEqual(before[list], after[list]));
}

function editsUnder(root: KeyPath, values: unknown, before: WrittenLists, after: WrittenLists): ListEdit[] {
  return changedLists(before, after).flatMap((list) =>
    editsFor(root, `egress.${list}`, valueAt(values, ['egress', list]), after[list] ?? []),
  );
}

function editConf(path: string, before: Lists, after: Lists): string {
  const text = readTextFile(path) ?? '';
  const lines = text.split('\n');
  for (const { name, value, line, rewrite } of parseConfFile(path, text)) {
    const list = changedLists(before, after).find((each) => variableOf(`egress.${each}`) === name);
    const entries = list && respelt(`egress.${list}`, splitList(value), after[list] ?? []);
    if (entries) lines[line - 1] = rewrite(entries.join(value.includes(', ') ? ', ' : ','));
  }
  const edited = lines.join('\n');
  parseConfFile(path, edited);
  return edited;
}
