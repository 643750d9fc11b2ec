import {
  Composer,
  type CST,
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  Lexer,
  LineCounter,
  type Node,
  Parser,
  type YAMLMap,
} from 'yaml';
import { LeaError, messageOf } from '../errors.ts';
import { LIMITS, PastLimit } from './limits.ts';
import { notUtf8, UNDECODED } from './text-file.ts';

export interface YamlDocument {
  path: string;
  text: string;
  document: Document;
  content: unknown;
  /** The file and line of an offset. */
  at(offset: number): string;
}

type Locate = YamlDocument['at'];

/** A node's extent, with its aliases written out. */
interface Size {
  values: number;
  depth: number;
}

export const CORRECT_IT = 'Correct it, then run: lea config check';

// A logged warning quotes the line, which may hold a key. The library's own test for repeated keys is quadratic.
const OPTIONS = { logLevel: 'error', merge: true, uniqueKeys: false } as const;
const SEPARATORS = [',', '-', ':'];
const ENDLESS: Size = { values: 1, depth: Number.POSITIVE_INFINITY };

/** Parses a settings file. Each limit is checked before the work that it bounds. */
export function parseYaml(path: string, text: string): YamlDocument {
  const lines = new LineCounter();
  const at = (offset: number) => `${path}:${lines.linePos(offset).line}`;
  const [first, second] = new Composer(OPTIONS).compose(tokensOf(text, lines, at), true, text.length);
  const document = first as Document.Parsed;
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) throw new LeaError(`${at(problem.pos[0])}: ${problem.message}.`, CORRECT_IT);
  if (second) throw new LeaError(`${at(second.range[0])}: a second YAML document starts here.`, CORRECT_IT);
  checkNodes(document, at);
  try {
    return { path, text, document, content: document.toJS({ maxAliasCount: -1 }), at };
  } catch (error) {
    throw new LeaError(`${path}: ${messageOf(error)}.`, `An entry that starts with * needs quotes. ${CORRECT_IT}`);
  }
}

/** Stops at nesting that would exhaust the stack later, and at the first token that has no place. */
function* tokensOf(text: string, lines: LineCounter, at: Locate): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let separators = 0;
  for (const lexeme of new Lexer().lex(text)) {
    // Each separator comes with a value, so this spares parsing the rest.
    if (SEPARATORS.includes(lexeme) && ++separators > LIMITS.values) {
      throw new PastLimit(`${at(parser.offset)}: this is`, 'values');
    }
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
    }
    // Beside the collections, the stack holds the document and one scalar.
    if (parser.stack.length > LIMITS.depth + 2) throw new PastLimit(`${at(parser.offset)}: this is`, 'depth');
  }
  yield* parser.end();
}

function checkNodes(document: Document, at: Locate): void {
  const anchors = new Map<string, Size>();
  let aliases = 0;
  const where = (node: Node) => at(node.range?.[0] ?? 0);

  const sizeOf = (node: Node): Size => {
    if (isAlias(node)) return anchors.get(node.source) ?? { values: 1, depth: 0 };
    if (isScalar(node) && String(node.source).includes(UNDECODED)) throw notUtf8(where(node));
    if (!isCollection(node)) return { values: 1, depth: 0 };
    const repeated = isMap(node) && repeatedKey(node);
    if (repeated) throw new LeaError(`${where(repeated)}: Map keys must be unique.`, CORRECT_IT);
    const size = { values: 1, depth: 1 };
    for (const child of node.items.flatMap((item) => (isPair(item) ? [item.key, item.value] : item)).filter(isNode)) {
      const { values, depth } = measure(child);
      size.values += values;
      size.depth = Math.max(size.depth, depth + 1);
    }
    return size;
  };
  const measure = (node: Node): Size => {
    // An alias within its own anchor nests without end.
    if (node.anchor) anchors.set(node.anchor, ENDLESS);
    const size = sizeOf(node);
    if (node.anchor) anchors.set(node.anchor, size);
    if (node.anchor || isAlias(node)) aliases++;
    const past = size.depth > LIMITS.depth ? 'depth' : size.values > LIMITS.values && 'values';
    if (past || aliases > LIMITS.aliases) throw new PastLimit(`${where(node)}: this is`, past || 'aliases');
    return size;
  };
  if (document.contents) measure(document.contents);
}

function repeatedKey(map: YAMLMap): Node | undefined {
  const seen = new Set<unknown>();
  for (const { key } of map.items) {
    if (!isScalar(key)) continue;
    if (seen.has(key.value)) return key;
    seen.add(key.value);
  }
  return undefined;
}
