import { useMemo } from 'preact/hooks';
import {
  type ChangeData,
  Decoration,
  Diff,
  type GutterOptions,
  Hunk,
  type HunkData,
  markEdits,
  pickRanges,
  tokenize,
} from 'react-diff-view';
import { plainLine, splitTrailingBlanks } from '../../../policy/text.ts';
import type { PatchRow } from '../../review/types.ts';
import { syntaxOf } from './syntax.ts';

/** Colouring a longer line could hold up the page, and its emergency stop. */
const MOST_COLOURED = 1_000;

interface LinesProps {
  path: string;
  rows: PatchRow[];
  isSplit: boolean;
}

export function Lines({ path, rows, isSplit }: LinesProps) {
  const { hunks, rowOf } = useMemo(() => hunksOf(rows), [rows]);
  const tokens = useMemo(() => tokensOf(path, hunks), [path, hunks]);
  const gutter = ({ change, side }: GutterOptions) => {
    const row = rowOf.get(change);
    const isHere = change.type !== (side === 'old' ? 'insert' : 'delete');
    return isHere && (row?.[side === 'old' ? 'old' : 'now'] ?? '↪');
  };
  return (
    <Diff
      diffType="modify"
      className={rows.some(({ old = 0, now = 0 }) => Math.max(old, now) > 999) ? 'long' : ''}
      viewType={isSplit ? 'split' : 'unified'}
      hunks={hunks}
      tokens={tokens}
      renderGutter={gutter}
    >
      {() =>
        hunks.flatMap((hunk, at) => [
          ...(hunk.content ? [<Decoration key={`head ${at}`}>{hunk.content}</Decoration>] : []),
          <Hunk key={at} hunk={hunk} />,
        ])
      }
    </Diff>
  );
}

/** The viewer's work grows with the lines' numbers, so it is given them counted from the top of the page. */
function hunksOf(rows: PatchRow[]) {
  const hunks: HunkData[] = [];
  const rowOf = new Map<ChangeData, PatchRow>();
  let [old, now] = [1, 1];
  for (const row of rows) {
    const content = plainLine(row.text);
    const isHead = row.sign === '@' || row.sign === '\\';
    if (isHead || hunks.length === 0) {
      hunks.push({
        content: isHead ? content : '',
        oldStart: old,
        newStart: now,
        oldLines: 0,
        newLines: 0,
        changes: [],
      });
    }
    if (isHead) continue;
    const change: ChangeData =
      row.sign === '+'
        ? { type: 'insert', isInsert: true, content, lineNumber: now++ }
        : row.sign === '-'
          ? { type: 'delete', isDelete: true, content, lineNumber: old++ }
          : { type: 'normal', isNormal: true, content, oldLineNumber: old++, newLineNumber: now++ };
    hunks.at(-1)?.changes.push(change);
    rowOf.set(change, row);
  }
  return { hunks, rowOf };
}

function tokensOf(path: string, hunks: HunkData[]) {
  const changes = hunks.flatMap((hunk) => hunk.changes);
  const isShort = ({ content }: ChangeData) => content.length <= MOST_COLOURED;
  // The edge of a mark could fall within a character of two units.
  const isMarkable = (change: ChangeData) => isShort(change) && !/[\u{10000}-\u{10ffff}]/u.test(change.content);
  const blanks = (type: 'insert' | 'delete') =>
    changes.flatMap((change) => {
      if (change.type === 'normal' || change.type !== type) return [];
      const [text, { length }] = splitTrailingBlanks(`+${change.content}`);
      return length > 0
        ? { type: 'blanks', className: 'blanks', lineNumber: change.lineNumber, start: text.length - 1, length }
        : [];
    });
  const enhancers = [
    markEdits(hunks.filter((hunk) => hunk.changes.every(isMarkable))),
    pickRanges(blanks('delete'), blanks('insert')),
  ];
  const syntax = changes.every(isShort) && syntaxOf(path);
  return tokenize(hunks, syntax ? { ...syntax, enhancers } : { enhancers });
}
