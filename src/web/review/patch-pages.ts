import type { PatchPage, PatchRow } from './types.ts';

/** What a browser colours and lays out at once. A longer line goes on in further rows. */
const MOST = { rows: 400, characters: 40_000, inRow: 4_000 };
const HUNK = /^@@ -(\d+),\d+ \+(\d+),\d+ @@$/;

/** One page of a patch that `patchOf` made. Together the pages have all of it. */
export function pageOf(patch: string, wanted: number): PatchPage {
  const start = patch.search(/^@@ /m);
  const head = (start < 0 ? patch : patch.slice(0, start)).split('\n');
  const notes = head.filter((line) => line && !/^(---|\+\+\+) /.test(line));
  const page: PatchPage = { notes, rows: [], pages: 1, added: 0, removed: 0 };
  let [rows, characters] = [0, 0];
  for (const row of start < 0 ? [] : rowsOf(patch, start)) {
    if (rows === MOST.rows || characters >= MOST.characters) [page.pages, rows, characters] = [page.pages + 1, 0, 0];
    rows++;
    characters += row.text.length;
    if (row.sign === '+' && row.now) page.added++;
    if (row.sign === '-' && row.old) page.removed++;
    if (page.pages === wanted + 1) page.rows.push(row);
  }
  return page;
}

function* rowsOf(patch: string, start: number): Generator<PatchRow> {
  let [old, now] = [0, 0];
  for (let at = start; at < patch.length; ) {
    const end = patch.indexOf('\n', at);
    const line = patch.slice(at, end < 0 ? undefined : end);
    const sign = line.charAt(0) as PatchRow['sign'];
    at += line.length + 1;
    if (sign === '@') [old = 0, now = 0] = HUNK.exec(line)?.slice(1).map(Number) ?? [];
    if (sign === '@' || sign === '\\') {
      yield { sign, text: line };
      continue;
    }
    let from = pieceEnd(line, 1);
    yield {
      sign,
      text: line.slice(1, from),
      old: sign === '+' ? undefined : old++,
      now: sign === '-' ? undefined : now++,
    };
    while (from < line.length) {
      const to = pieceEnd(line, from);
      yield { sign, text: line.slice(from, to) };
      from = to;
    }
  }
}

/** Never within a character. */
function pieceEnd(line: string, from: number): number {
  const end = from + MOST.inRow;
  return (line.codePointAt(end - 1) ?? 0) > 0xffff ? end + 1 : end;
}
