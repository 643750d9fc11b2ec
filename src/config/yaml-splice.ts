import { type Document, isMap, isNode, isScalar, isSeq, type Pair, type YAMLMap, type YAMLSeq } from 'yaml';
import type { KeyPath } from './tree.ts';

// Printing a parsed document would reformat all of it, so these functions cut and insert text at its nodes' offsets.
// The text ends in a line break. A layout that they do not know can come out wrong, so callers check.

export type Item = string | number;

export interface ListEdit {
  path: KeyPath;
  entries: Item[];
}

export interface ValueEdit {
  path: KeyPath;
  /** The only map is an empty one. */
  value: Item[] | Item | boolean | Record<string, never>;
}

/** Marks where an item was. No settings file holds it. */
const GAP = '\0';

/** Edits the lists that are written out in the text. A block list that loses its last item is no list afterwards. */
export function spliceLists(text: string, document: Document, edits: ListEdit[]): string {
  const lists = edits.flatMap(({ path, entries }) => {
    const list = document.getIn(path, true);
    return isSeq(list) ? { list, entries } : [];
  });
  // From the end, so that the offsets of what is still to edit stay true.
  lists.sort((one, other) => span(other.list)[0] - span(one.list)[0]);
  return lists.reduce((current, { list, entries }) => {
    const [had, wanted] = [new Set(list.items.map(valueOfItem)), new Set(entries)];
    const added = entries.filter((entry) => !had.has(entry)).map(scalar);
    const unwanted = list.items.filter((item) => !wanted.has(valueOfItem(item)));
    return remove(added.length > 0 ? append(current, list, added) : current, list, unwanted);
  }, text);
}

function append(text: string, list: YAMLSeq, scalars: string[]): string {
  if (list.items.length === 0) return insert(text, span(list)[0] + 1, scalars.join(', '));
  const [start, end] = span(list.items.at(-1));
  const lead = text.slice(lineStart(text, start), start);
  const next = nextLine(text, end);
  const dash = /^\s*-\s+/.exec(lead)?.[0] ?? lead;
  if (!list.flow) return insert(text, next, `${dash}${scalars.join(`\n${dash}`)}\n`);
  if (lead.trim() !== '' || span(list)[1] <= next) return insert(text, end, `, ${scalars.join(', ')}`);
  const hasComma = /^\s*,/.test(text.slice(end, next));
  const lines = `${lead}${scalars.join(`,\n${lead}`)}${hasComma ? ',' : ''}\n`;
  return insert(insert(text, next, lines), end, hasComma ? '' : ',');
}

/** Cuts items out with their dash or one comma, and with their line if nothing else is on it. */
function remove(text: string, list: YAMLSeq, items: unknown[]): string {
  if (items.length === 0) return text;
  const ends = [0, ...items.map((item) => span(item)[1])];
  const gapped = ends.map((end, index) => text.slice(end, index < items.length ? span(items[index])[0] : undefined));
  const marked = gapped.join(GAP);
  const bare = list.flow
    ? marked.replace(/\0 *, *(?=\0)/g, '').replace(/\0 *, *|, *\0(?! *,)/g, GAP)
    : marked.replace(/-[ \t]+\0 */g, GAP);
  return bare.replace(/^[ \t]*\0[ \t]*\n/gm, '').replaceAll(GAP, '');
}

/** Writes a single value, or a whole list where there is none, with the keys that lead to it. */
export function putValue(text: string, { contents: root }: Document, { path, value }: ValueEdit): string {
  const written = Array.isArray(value)
    ? `[${value.map(scalar).join(', ')}]`
    : typeof value === 'object'
      ? '{}'
      : scalar(value);
  const step = /^( +)[^\s#-]/m.exec(text)?.[1] ?? '  ';
  const flow = ([key, ...rest]: KeyPath): string => (key === undefined ? written : `{ ${scalar(key)}: ${flow(rest)} }`);
  const block = ([key = '', ...rest]: KeyPath, indent: string): string =>
    `${indent}${scalar(key)}:${rest.length === 0 ? ` ${flow([])}\n` : `\n${block(rest, indent + step)}`}`;

  const into = (map: YAMLMap, keys: KeyPath): string => {
    const pair = map.items.find(({ key }) => isScalar(key) && key.value === keys[0]);
    const rest = keys.slice(1);
    const indent = ' '.repeat(span(map)[0] - lineStart(text, span(map)[0]));
    if (!pair && !map.flow) return insert(text, nextLine(text, span(map)[1] - 1), block(keys, indent));
    if (!pair) {
      const last = map.items.at(-1);
      const member = flow(keys).slice(2, -2);
      return last ? insert(text, endOf(last), `, ${member}`) : insert(text, span(map)[0] + 1, ` ${member} `);
    }
    if (isMap(pair.value) && rest.length > 0) return into(pair.value, rest);
    const [start, end] = span(pair.value);
    if (start < end) return text.slice(0, start) + flow(rest) + text.slice(end);
    const colon = text.indexOf(':', span(pair.key)[1]);
    if (map.flow || rest.length === 0) return insert(text, colon + 1, ` ${flow(rest)}`);
    return insert(text, nextLine(text, colon), block(rest, indent + step));
  };
  return isMap(root) ? into(root, path) : text + block(path, '');
}

/** Quoted unless YAML is sure to read it back as the same text. */
function scalar(item: Item | boolean): string {
  const isPlain =
    typeof item === 'string' && /^(?!(null|true|false|yes|no|on|off|y|n)$)([a-z/]|~\/)[\w./~-]*$/i.test(item);
  return isPlain ? item : JSON.stringify(item);
}

function valueOfItem(node: unknown): Item {
  return isScalar<Item>(node) ? node.value : '';
}

function span(node: unknown): [start: number, end: number] {
  const [start = 0, end = 0] = (isNode(node) && node.range) || [];
  return [start, end];
}

function endOf(pair: Pair): number {
  return span(pair.value ?? pair.key)[1];
}

function lineStart(text: string, offset: number): number {
  return text.slice(0, offset).lastIndexOf('\n') + 1;
}

function nextLine(text: string, offset: number): number {
  return text.indexOf('\n', offset) + 1;
}

function insert(text: string, offset: number, addition: string): string {
  return text.slice(0, offset) + addition + text.slice(offset);
}
