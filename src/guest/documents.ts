import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { isTable, type Table } from '../protocol/seed.ts';

export interface Format {
  parse(text: string): unknown;
  stringify(value: Table): string;
}

export const JSON_FORMAT: Format = { parse: JSON.parse, stringify: (value) => `${JSON.stringify(value, null, 2)}\n` };

/** Undefined when it is missing. A damaged one is set aside, and counts as missing. */
export function readDocument(path: string, format = JSON_FORMAT): Table | undefined {
  if (!existsSync(path)) return undefined;
  try {
    const value = format.parse(readFileSync(path, 'utf8'));
    if (isTable(value)) return value;
  } catch {
    // As damaged as one that is no table.
  }
  renameSync(path, `${path}.damaged`);
  return undefined;
}

export function writeDocument(path: string, value: Table, format = JSON_FORMAT): void {
  replaceFile(path, (draft) => writeFileSync(draft, format.stringify(value), { mode: 0o600 }));
}

/** Sandboxes that share a home can have the same process ids, so the draft's name is random. */
export function replaceFile(path: string, make: (draft: string) => void): void {
  const draft = `${path}.${Math.random().toString(36).slice(2)}`;
  mkdirSync(dirname(path), { recursive: true });
  make(draft);
  renameSync(draft, path);
}
