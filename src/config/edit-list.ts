import { isDeepStrictEqual } from 'node:util';
import { LeaError } from '../errors.ts';
import { applyLayer } from './layers.ts';
import { PastLimit } from './limits.ts';
import { DEFAULTS } from './schema.ts';
import { isTree, type KeyPath, treeWith, valueAt } from './tree.ts';
import { normalEntry, type WrittenList } from './written-list.ts';
import { parseYaml, type YamlDocument } from './yaml-document.ts';
import { type Item, type ListEdit, putValue, spliceLists, type ValueEdit } from './yaml-splice.ts';

/** The edits that turn a setting's `value` under `root` into `wanted`. The entries that stay keep their spelling. */
export function editsFor(root: KeyPath, setting: string, value: unknown, wanted: WrittenList): ListEdit[] {
  const keys = setting.split('.');
  const parts = Array.isArray(wanted) ? [[[], wanted] as const] : patchParts(wanted);
  return parts.flatMap(([part, list]) => {
    const old = [valueAt(value, part) ?? []].flat() as Item[];
    const entries = respelt(setting, old, list);
    if (isDeepStrictEqual(entries, old) && (part.length > 0 || value !== undefined)) return [];
    // What lea would refuse to read, it must not write.
    applyLayer(DEFAULTS, { kind: 'config.yaml', values: treeWith(keys, entries), locate: () => 'The change' });
    return { path: [...root, ...keys, ...part], entries };
  });
}

function patchParts({ add, remove }: Exclude<WrittenList, string[]>): [KeyPath, string[]][] {
  return [
    [['add'], add],
    [['remove'], remove],
  ];
}

/** The `wanted` entries: those that are `old` as they were written, and then the new ones. */
export function respelt(setting: string, old: Item[], wanted: string[]): Item[] {
  const normal = old.map((entry) => normalEntry(setting, entry));
  const [had, stays] = [new Set(normal), new Set(wanted)];
  const added = wanted.filter((entry) => !had.has(entry));
  return [
    ...old.filter((_, index) => stays.has(normal[index] as string)),
    ...(setting === 'egress.hostPorts' ? added.map(Number) : added),
  ];
}

/** Sets lists and `values` in a YAML file's text. The result is read back: it means what the text meant, but for those. */
export function editLists(yaml: YamlDocument, lists: ListEdit[], values: ValueEdit[] = []): string {
  const { path: file, text } = yaml;
  const edits = [...lists.map(({ path, entries }) => ({ path, value: entries })), ...values];
  const refusal = () => {
    const names = edits.map(({ path }) => path.join('.')).join(', ');
    return new LeaError(
      `lea cannot change ${names} in ${file} without changing something else, so it changed nothing.`,
      'Edit the file by hand, or write that list out without anchors and aliases.',
    );
  };
  const readBack = (draft: string): YamlDocument => {
    try {
      return parseYaml(file, draft);
    } catch (error) {
      throw error instanceof PastLimit ? PastLimit.byChange(file, error.limit) : refusal();
    }
  };

  const before = text === '' || text.endsWith('\n') ? yaml : readBack(`${text}\n`);
  const spliced = spliceLists(before.text, before.document, lists);
  let now = spliced === before.text ? before : readBack(spliced);
  for (const edit of edits) {
    // What is left has no list of its own yet, unless another edit has reached it through an alias.
    if (isDeepStrictEqual(valueAt(now.content, edit.path), edit.value)) continue;
    now = readBack(putValue(now.text, now.document, edit));
  }
  const wanted = edits.reduce((tree, { path, value }) => withValue(tree, path, value), before.content);
  if (!isDeepStrictEqual(now.content, wanted)) throw refusal();
  return now.text;
}

function withValue(tree: unknown, [key, ...rest]: KeyPath, value: unknown): unknown {
  if (key === undefined) return value;
  const members = isTree(tree) ? tree : {};
  return { ...members, [key]: withValue(members[key], rest, value) };
}
