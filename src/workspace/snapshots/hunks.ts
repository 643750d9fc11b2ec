import { align, type Match } from './align.ts';

/* The hunks of a unified diff, from bytes to bytes. */

const CONTEXT = 3;
/** With more lines than this from the first change to the last, both sides together, they are all shown as replaced. */
const MAX_ALIGNED_LINES = 3_000_000;
const NEWLINE = 0x0a;
const NO_NEWLINE = '\n\\ No newline at end of file\n';

/** From one line up to, and without, another. */
type Span = [from: number, to: number];

interface Edit {
  old: Span;
  now: Span;
}

/** Holds only where each line starts: millions of strings would fill the heap. */
class Lines {
  readonly count: number;
  readonly #bytes: Buffer;
  readonly #starts: Uint32Array;

  constructor(bytes: Buffer) {
    const starts = new Uint32Array(bytes.length + 1);
    let count = 0;
    for (let at = 0; at < bytes.length; at++) {
      if (bytes[at] === NEWLINE || at === bytes.length - 1) starts[++count] = at + 1;
    }
    this.count = count;
    this.#bytes = bytes;
    this.#starts = starts;
  }

  /** One character for each byte, with the line's end. */
  at(line: number): string {
    return this.#bytes.toString('latin1', this.#starts[line], this.#starts[line + 1]);
  }

  /** The lines as a patch has them, each after `sign`. */
  signed(sign: string, [from, to]: Span): Buffer {
    const bytes = this.#bytes.subarray(this.#starts[from], this.#starts[to]);
    const signed = Buffer.allocUnsafe(bytes.length + to - from);
    for (let at = 0, end = 0; at < bytes.length; at++) {
      if (at === 0 || bytes[at - 1] === NEWLINE) signed[end++] = sign.charCodeAt(0);
      signed[end++] = bytes[at] ?? 0;
    }
    return from === to || bytes.at(-1) === NEWLINE ? signed : Buffer.concat([signed, Buffer.from(NO_NEWLINE)]);
  }
}

/** Empty if the texts are the same. */
export function hunksOf(before: Buffer, after: Buffer): Buffer {
  const [old, now] = [new Lines(before), new Lines(after)];
  const groups: Edit[][] = [];
  for (const edit of editsBetween(old, now)) {
    const group = groups.at(-1);
    if (group && edit.old[0] - (group.at(-1)?.old[1] ?? 0) <= 2 * CONTEXT) group.push(edit);
    else groups.push([edit]);
  }
  return Buffer.concat(groups.map((edits) => hunkOf(old, now, edits)));
}

function editsBetween(old: Lines, now: Lines): Edit[] {
  let [start, oldEnd, nowEnd] = [0, old.count, now.count];
  while (start < oldEnd && start < nowEnd && old.at(start) === now.at(start)) start++;
  while (start < oldEnd && start < nowEnd && old.at(oldEnd - 1) === now.at(nowEnd - 1)) {
    oldEnd--;
    nowEnd--;
  }
  const matches = matchesIn(old, now, { old: [start, oldEnd], now: [start, nowEnd] });
  matches.push([oldEnd - start, nowEnd - start]);
  const edits: Edit[] = [];
  let [one, other] = [start, start];
  for (const [down, across] of matches) {
    const [oldTo, nowTo] = [start + down, start + across];
    if (one < oldTo || other < nowTo) edits.push({ old: [one, oldTo], now: [other, nowTo] });
    [one, other] = [oldTo + 1, nowTo + 1];
  }
  return edits;
}

/** Counted from the start of `within`. */
function matchesIn(old: Lines, now: Lines, within: Edit): Match[] {
  const [oldCount, nowCount] = [within.old[1] - within.old[0], within.now[1] - within.now[0]];
  if (oldCount === 0 || nowCount === 0 || oldCount + nowCount > MAX_ALIGNED_LINES) return [];
  const numbers = new Map<string, number>();
  const numbered = (lines: Lines, [from, to]: Span) =>
    Array.from({ length: to - from }, (_, at) => {
      const line = lines.at(from + at);
      const number = numbers.get(line) ?? numbers.size;
      numbers.set(line, number);
      return number;
    });
  return align(numbered(old, within.old), numbered(now, within.now));
}

function hunkOf(old: Lines, now: Lines, edits: Edit[]): Buffer {
  const [first, last] = [edits[0], edits.at(-1)];
  if (!first || !last) return Buffer.alloc(0);
  const [above, below] = [Math.min(CONTEXT, first.old[0]), Math.min(CONTEXT, old.count - last.old[1])];
  const range = (side: keyof Edit) => {
    const [from, to] = [first[side][0] - above, last[side][1] + below];
    return `${from === to ? from : from + 1},${to - from}`;
  };
  const parts: Buffer[] = [Buffer.from(`@@ -${range('old')} +${range('now')} @@\n`)];
  let at = first.old[0] - above;
  for (const edit of edits) {
    parts.push(old.signed(' ', [at, edit.old[0]]), old.signed('-', edit.old), now.signed('+', edit.now));
    at = edit.old[1];
  }
  parts.push(old.signed(' ', [at, at + below]));
  return Buffer.concat(parts);
}
