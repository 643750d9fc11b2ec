export type Tree = Record<string, unknown>;
export type KeyPath = readonly (string | number)[];

export function isTree(value: unknown): value is Tree {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Maps merge, and everything else replaces. A key with nothing after it is an empty map or list. */
export function merge(base: unknown, change: unknown): unknown {
  if (change === null && isTree(base)) return base;
  if (change === null && Array.isArray(base)) return [];
  if (!isTree(base) || !isTree(change)) return change;
  const changed = Object.entries(change).map(([key, value]) => [key, merge(base[key], value)]);
  return { ...base, ...Object.fromEntries(changed) };
}

export function valueAt(tree: unknown, path: KeyPath): unknown {
  return path.reduce((node, key) => (isTree(node) && Object.hasOwn(node, key) ? node[key] : undefined), tree);
}

export function treeWith([key, ...rest]: KeyPath, value: unknown): unknown {
  return key === undefined ? value : { [key]: treeWith(rest, value) };
}

/** Each value that is not a map with members, under its dotted key. */
export function leaves(tree: Tree, prefix = ''): [key: string, value: unknown][] {
  return Object.entries(tree).flatMap(([name, value]): [string, unknown][] =>
    isTree(value) && Object.keys(value).length > 0 ? leaves(value, `${prefix}${name}.`) : [[`${prefix}${name}`, value]],
  );
}

/** None, if it is no map. */
export function membersOf(value: unknown): [name: string, value: unknown][] {
  return isTree(value) ? Object.entries(value) : [];
}
