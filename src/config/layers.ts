import type * as z from 'zod';
import { LeaError } from '../errors.ts';
import { DEFAULTS, type Settings, settingsSchema } from './schema.ts';
import { closest } from './spelling.ts';
import { isTree, type KeyPath, leaves, merge, type Tree, treeWith, valueAt } from './tree.ts';
import { normalEntry } from './written-list.ts';
import { CORRECT_IT } from './yaml-document.ts';

export type SourceKind = 'default' | 'config.yaml' | 'project' | 'lea.conf' | 'variable' | 'flag';

/** Some settings from one place. */
export interface Layer {
  kind: SourceKind;
  values: unknown;
  /** Where a key was written, as the user would look it up. */
  locate(path: KeyPath): string;
}

export interface Source {
  kind: SourceKind;
  label: string;
}

/** The flags that no setting stands for. */
export interface LaunchFlags {
  allow: string[];
  modelOnly: boolean;
  provider?: string | undefined;
  baseUrl?: string | undefined;
  /** Added to `workspace.mounts`. */
  mounts?: string[] | undefined;
}

export interface ResolvedSettings {
  settings: Settings;
  launch: LaunchFlags;
  sourceOf(key: string): Source;
  /** What each layer says of a key, the one that wins first. */
  valuesOf(key: string): unknown[];
  /** The entries of a list, each with the label of the layer that put it there. */
  entriesOf(key: string): [entry: string, source: string][];
}

const LIST_SETTINGS = leaves(DEFAULTS).flatMap(([key, value]) => (Array.isArray(value) ? key : []));
const NO_LISTS = LIST_SETTINGS.reduce<unknown>((tree, key) => withList(tree, key, []), {});

/** Lays each layer over the ones before it. Every layer is checked, even where a later one hides it. */
export function resolveLayers(
  layers: Layer[],
  launch: LaunchFlags = { allow: [], modelOnly: false },
): ResolvedSettings {
  const steps: { layer: Layer; after: Settings }[] = [];
  for (const layer of layers) steps.push({ layer, after: applyLayer(steps.at(-1)?.after ?? DEFAULTS, layer) });
  const stepsOf = (key: string) =>
    steps
      .map((step) => ({ ...step, value: valueAt(step.layer.values, key.split('.')) }))
      .filter(({ value }) => value !== undefined);
  return {
    launch,
    settings: steps.at(-1)?.after ?? DEFAULTS,
    valuesOf: (key) =>
      stepsOf(key)
        .map(({ value }) => value)
        .reverse(),
    sourceOf: (key) =>
      stepsOf(key).reduce<Source>(
        (below, { layer, value }) => {
          const own = layer.locate(key.split('.'));
          const isPatch = isTree(value) && LIST_SETTINGS.includes(key);
          return { kind: layer.kind, label: isPatch && below.kind !== 'default' ? `${below.label}, ${own}` : own };
        },
        { kind: 'default', label: 'default' },
      ),
    entriesOf(key) {
      let sources = new Map(listAt(DEFAULTS, key).map((entry) => [String(entry), 'default']));
      for (const { layer, after, value } of stepsOf(key)) {
        const [own, inherited] = [layer.locate(key.split('.')), isTree(value) ? sources : undefined];
        sources = new Map(listAt(after, key).map((entry) => [String(entry), inherited?.get(String(entry)) ?? own]));
      }
      return [...sources];
    },
  };
}

/** Maps merge. A list replaces the one below it, and `{ add, remove }` in its place changes that one. */
export function applyLayer(settings: Settings, layer: Layer): Settings {
  const written = LIST_SETTINGS.map((key) => ({ key, value: valueAt(layer.values, key.split('.')) }));
  const plain = written.reduce(
    (tree, { key, value }) => (isTree(value) ? withList(tree, key, []) : tree),
    layer.values,
  );
  // The lists below have been checked, and may be long.
  const own = checked(merge(merge(settings, NO_LISTS), plain), layer);
  return written.reduce((result, { key, value }) => {
    if (value === undefined) return withList(result, key, listAt(settings, key));
    return isTree(value) ? withList(result, key, patched(listAt(settings, key), key, value, layer)) : result;
  }, own);
}

function patched(inherited: unknown[], key: string, patch: Tree, layer: Layer): unknown[] {
  const path = key.split('.');
  const wrong = (part: string, problem: string, fix: string) =>
    new LeaError(`${layer.locate([...path, part])}: ${key}: ${problem}.`, fix);
  const stray = Object.keys(patch).find((part) => part !== 'add' && part !== 'remove');
  // A YAML set has no keys, and would pass for a patch that changes nothing.
  if (stray !== undefined || Object.getPrototypeOf(patch) !== Object.prototype) {
    throw wrong(
      stray ?? 'add',
      'expected a list, or add and remove',
      'Write it as [a, b], or as { add: [a], remove: [b] }.',
    );
  }
  const entriesOf = (part: string) => {
    const locate = (keys: KeyPath) => layer.locate([...path, part, ...keys.slice(path.length)]);
    return listAt(checked(merge(DEFAULTS, treeWith(path, patch[part] ?? [])), { ...layer, locate }), key);
  };
  const added = entriesOf('add');
  const removed = new Set(entriesOf('remove').map((entry) => normalEntry(key, entry)));
  const isRemoved = (entry: unknown) => removed.size > 0 && removed.has(normalEntry(key, entry));
  const both = added.find(isRemoved);
  if (both !== undefined) throw wrong('remove', `${normalEntry(key, both)} is both added and removed`, 'Keep one.');
  return [...new Set([...inherited.filter((entry) => !isRemoved(entry)), ...added])];
}

function checked(values: unknown, layer: Layer): Settings {
  const result = settingsSchema.safeParse(values, { jitless: true });
  if (result.success) return result.data;
  throw explain(result.error.issues[0] as z.core.$ZodIssue, layer);
}

function listAt(settings: Settings, key: string): unknown[] {
  return valueAt(settings, key.split('.')) as unknown[];
}

function withList<Values>(values: Values, key: string, list: unknown[]): Values {
  return merge(values, treeWith(key.split('.'), list)) as Values;
}

function explain(issue: z.core.$ZodIssue, layer: Layer): LeaError {
  const path = issue.path.filter((key) => typeof key !== 'symbol');
  const name = (keys: KeyPath) => keys.filter((key) => typeof key === 'string').join('.');
  if (issue.code !== 'unrecognized_keys') {
    const problem = issue.message.replace(/^Invalid (input|option): /, '');
    return new LeaError(`${layer.locate(path)}: ${name(path)}: ${problem}.`, CORRECT_IT);
  }
  const unknown = issue.keys[0] ?? '';
  const siblings = valueAt(DEFAULTS, path);
  const meant = closest(unknown, isTree(siblings) ? Object.keys(siblings) : []);
  const steps = unknown.split('.');
  if (steps.length > 1 && valueAt(siblings, steps) !== undefined) {
    const nested = steps.reduceRight(
      (inner, step, depth) => (depth ? `{ ${step}: ${inner} }` : `${step}: ${inner}`),
      '...',
    );
    return new LeaError(`${layer.locate([...path, unknown])}: a key cannot have a dot.`, `Nest it: ${nested}`);
  }
  const isTooDeep = path.length > 0 && Object.hasOwn(DEFAULTS, unknown);
  const otherwise = isTooDeep
    ? `Move ${unknown} to the top level.`
    : 'Remove it. docs/reference/settings.md lists every setting.';
  return new LeaError(
    `${layer.locate([...path, unknown])}: there is no setting named ${name([...path, unknown])}.`,
    meant ? `Did you mean ${name([...path, meant])}?` : otherwise,
  );
}
