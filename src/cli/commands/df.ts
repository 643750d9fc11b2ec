import type { Command } from 'commander';
import { some } from '../../policy/text.ts';
import { formatBytes } from '../../supervision/disk/measure.ts';
import { type DiskRow, diskUsage } from '../../supervision/disk/usage.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';

const ORDER: DiskRow['kind'][] = ['sandbox', 'task', 'image', 'agent', 'tool', 'other'];
/** What is less is named only in passing, or not at all. */
const NOTABLE_BYTES = 1_000_000;
const STATUSES: Partial<Record<string, string>> = {
  wanted: 'needed',
  running: 'in use',
  others: "another lea's",
  missing: 'workspace missing',
  removed: 'removed, until lea rm --purge',
};

export function register(program: Command): void {
  define(program, {
    usage: 'df',
    summary: 'show what lea keeps on disk',
    options: [jsonOption()],
    examples: ['lea df', 'lea df --json'],
  }).action((options) => df(options));
}

async function df({ json }: { json?: boolean }): Promise<void> {
  const caller = currentCaller();
  const usage = await diskUsage(caller);
  if (json) return printJson(usage);
  for (const problem of usage.problems) caller.report.warn(`images: ${problem}`);
  const small = usage.rows.filter(({ kind, bytes }) => kind === 'other' && bytes < NOTABLE_BYTES);
  const lines = usage.rows
    .filter((row) => !small.includes(row))
    .sort((one, other) => ORDER.indexOf(one.kind) - ORDER.indexOf(other.kind) || other.bytes - one.bytes)
    .map((row) => [row.kind, row.name, formatBytes(row.bytes), about(row)]);
  const rest = formatBytes(small.reduce((total, { bytes }) => total + bytes, 0));
  const names = some(
    small.map(({ name }) => name),
    small.length,
  );
  if (small.length > 0) lines.push(['other', '(small)', rest, names]);
  if (lines.length > 0) printTable(['KIND', 'NAME', 'SIZE', 'ABOUT'], lines);
  const hasImages = usage.rows.some(({ kind }) => kind === 'image');
  print(`${formatBytes(usage.bytes)} in ${usage.state}${hasImages ? ', without the images, which share layers' : ''}.`);
  if (usage.rows.some(({ status }) => status === 'unused' || status === 'missing'))
    print('To remove what nothing uses: lea prune');
}

function about({ workspace, status, parts }: DiskRow): string {
  const notable = Object.entries(parts).filter(([, bytes]) => bytes >= NOTABLE_BYTES);
  const sizes = notable.map(([name, bytes]) => `${name} ${formatBytes(bytes)}`).join(', ');
  return [workspace, status && (STATUSES[status] ?? status), sizes].filter(Boolean).join('; ');
}
