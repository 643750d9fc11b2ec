import { existsSync } from 'node:fs';
import { type Head, headSchema, linkOf, oldestSegment } from '../../protocol/chain.ts';
import { headPath, listSegments, segmentPath, sizeOf } from '../../protocol/journal.ts';
import { linesFrom } from '../../protocol/lines.ts';
import { readReplaceable } from '../../system/files.ts';
import type { Chain } from './chains.ts';

export interface Spot {
  file: string;
  line: number;
}

export interface Fault extends Spot {
  problem: 'altered' | 'removed' | 'file-removed' | 'head-lost' | 'chain-removed';
}

export interface ChainReport {
  lines: number;
  /** Lines from before the log was chained, for which nothing vouches. */
  unchained: number;
  torn: Spot[];
  /** The first one. */
  fault?: Fault;
}

/** `isExpected`: the host's log says that this chain was begun. */
export function verifyChain(chain: Chain, isExpected: boolean): ChainReport {
  const { directory, heads, name } = chain;
  const report: ChainReport = { lines: 0, unchained: 0, torn: [] };
  const file = headPath(heads, name);
  // Before the lines, which a writer adds first.
  const head = readReplaceable(file, headSchema);
  const segments = listSegments(directory, name);
  if (!head && segments.length === 0 && (isExpected || existsSync(file))) {
    return { ...report, fault: { file: segmentPath(directory, name, 1), line: 1, problem: 'chain-removed' } };
  }
  const fault = walk(chain, head, segments, report);
  if (fault) return { ...report, fault };
  return !head && (isExpected || report.lines > 0)
    ? { ...report, fault: { file, line: 1, problem: 'head-lost' } }
    : report;
}

function walk(chain: Chain, head: Head | undefined, segments: number[], report: ChainReport): Fault | undefined {
  const start = head?.starts[0];
  // What is known of the line before. Rotation leaves only its number.
  let seq = start ? start - 1 : undefined;
  let hash: string | undefined;
  // A torn line may have had a number, which the next line then skips.
  let slack = 0;
  let spot: Spot | undefined;
  for (const segment of head ? head.starts.map((_, index) => oldestSegment(head) + index) : segments) {
    const file = segmentPath(chain.directory, chain.name, segment);
    if (!existsSync(file)) return { file, line: 1, problem: 'file-removed' };
    const size = sizeOf(file);
    const ending = spot;
    let read = 0;
    spot = { file, line: 1 };
    const due = head?.starts[segment - oldestSegment(head)] ?? 0;
    if (ending && seq !== undefined && due > seq + 1 + slack) return { ...ending, problem: 'removed' };
    for (const { text, end } of linesFrom(file)) {
      const link = linkOf(text);
      read = end;
      if (!link && seq === undefined && !/"(seq|prev|hash)":/.test(text)) {
        report.unchained++;
      } else {
        if (!link?.intact) return { ...spot, problem: 'altered' };
        const skipped = link.seq - 1 - (seq ?? (report.unchained > 0 ? 0 : link.seq - 1));
        if (skipped > slack) return { ...spot, problem: 'removed' };
        const isLinked = skipped > 0 || (skipped === 0 && link.prev === (hash ?? link.prev));
        if (!isLinked || (link.seq === head?.seq && link.hash !== head.hash)) return { ...spot, problem: 'altered' };
        [seq, hash, slack] = [link.seq, link.hash, 0];
        report.lines++;
      }
      spot.line++;
    }
    if (read < size) {
      report.torn.push(spot);
      slack++;
    }
  }
  return head && spot && (seq ?? 0) + slack < head.seq ? { ...spot, problem: 'removed' } : undefined;
}
