import { rmSync, writeFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import * as ini from 'ini';
import * as toml from 'smol-toml';
import * as yaml from 'yaml';
import { messageOf } from '../../errors.ts';
import { isTable, type Table } from '../../protocol/seed.ts';
import { type Format, readDocument, replaceFile, writeDocument } from '../documents.ts';
import { reconcile, same } from '../reconcile.ts';

const INI: Format = { parse: ini.parse, stringify: (value) => ini.stringify(value) };
const FORMATS: Partial<Record<string, Format>> = {
  '.toml': toml,
  '.yml': { parse: (text) => yaml.parse(text) ?? {}, stringify: (value) => yaml.stringify(value) },
};

/**
 * Changes the package managers' files from what `takenFile` says that lea last put there to `wanted`, and keeps the
 * rest of each. Both are one line of JSON, with the settings by file. Gives what went wrong.
 */
export function updateHome(home: string, takenFile: string, wanted: string): string[] {
  const attempt = (what: string, step: () => void): string[] => {
    try {
      step();
      return [];
    } catch (error) {
      return [`${what}: ${messageOf(error)}`];
    }
  };
  const before = readDocument(takenFile) ?? {};
  const after: Table = JSON.parse(wanted || '{}');
  const problems = Object.keys({ ...before, ...after }).flatMap((name) =>
    attempt(`~/${name} lacks your registries`, () => updateFile(join(home, name), before[name], after[name])),
  );
  // Unrecorded, so that the next run tries again.
  if (problems.length > 0) return problems;
  return attempt('your registries cannot be recorded in the home', () => {
    if (wanted) replaceFile(takenFile, (draft) => writeFileSync(draft, `${wanted}\n`));
    else rmSync(takenFile, { force: true });
  });
}

function updateFile(path: string, before: unknown, after: unknown): void {
  const format = FORMATS[extname(path)] ?? INI;
  const present = readDocument(path, format);
  // In two steps, so that a setting which a run has removed comes back too.
  const cleared = reconcile(before ?? {}, present ?? {}, {});
  const result = withoutEmpty(reconcile({}, cleared, after ?? {}));
  if (!isTable(result)) rmSync(path, { force: true });
  else if (!same(result, present)) writeDocument(path, result, format);
}

/** cargo refuses a source that has a name and nothing else. */
function withoutEmpty(value: unknown): unknown {
  if (!isTable(value)) return value;
  const members = Object.entries(value).map(([key, member]) => [key, withoutEmpty(member)]);
  const kept = members.filter(([, member]) => member !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
