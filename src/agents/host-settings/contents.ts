import type { Seed, Table } from '../../protocol/seed.ts';
import { type Cleaned, clean, type Rule } from './clean.ts';
import type { HostFile, SettingsScan } from './scan.ts';

/** What one agent takes from the host. Names are relative to its part of the mirror. */
export interface MirrorContents {
  files: HostFile[];
  /** Cleaned settings. One without a text is broken on the host, and stays as it was. */
  documents: Record<string, string | undefined>;
  seeds: Seed[];
}

/** Cleans a document, and notes what it lost under the name that the user knows it by. */
export function cleaned(scan: SettingsScan, name: string, document: Table, rule?: Rule): Cleaned['value'] {
  const { value, omissions } = clean(document, rule);
  for (const { what, why } of omissions) scan.omit(`${name}: ${what}`, why);
  return value;
}
