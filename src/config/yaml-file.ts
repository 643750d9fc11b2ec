import { isAbsolute } from 'node:path';
import { type Document, isMap, isNode, isScalar } from 'yaml';
import { LeaError } from '../errors.ts';
import type { Layer } from './layers.ts';
import { isTree, type KeyPath } from './tree.ts';
import { CORRECT_IT, parseYaml, type YamlDocument } from './yaml-document.ts';

export interface Section {
  /** The directory as written under `workspaces`. */
  directory: string;
  layer: Layer;
}

export interface YamlFile extends YamlDocument {
  general: Layer;
  sections: Section[];
}

export function parseYamlFile(path: string, text: string): YamlFile {
  const parsed = parseYaml(path, text);
  const { document, content, at } = parsed;
  const layer = (root: KeyPath, values: unknown): Layer => {
    const locate = (keys: KeyPath) => at(offsetOf(document, [...root, ...keys]));
    if (values !== null && !isTree(values))
      throw new LeaError(`${locate([])}: expected "key: value" lines.`, CORRECT_IT);
    return { kind: 'config.yaml', values: values ?? {}, locate };
  };
  const whole = layer([], content);
  const { workspaces = null, ...general } = whole.values as Record<string, unknown>;
  const sections = Object.entries(layer(['workspaces'], workspaces).values as object).map(([directory, values]) => {
    const section = layer(['workspaces', directory], values);
    if (isAbsolute(directory) || directory.startsWith('~/')) return { directory, layer: section };
    throw new LeaError(`${section.locate([])}: a workspace's path starts with / or ~/.`, CORRECT_IT);
  });
  return { ...parsed, general: { ...whole, values: general }, sections };
}

/** Where the last key of `path` stands, or the nearest thing above it. */
function offsetOf(document: Document, path: KeyPath): number {
  if (path.length === 0) return 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && key.value === path.at(-1))?.key
    : document.getIn(path, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, path.slice(0, -1));
}
