/** A JSON object or a TOML table. */
export type Table = Record<string, unknown>;

/**
 * A change to the sandbox's home. The host describes it and the guest makes it.
 * `path` is relative to the home, and what it comes from is relative to the mirror of the host's settings.
 */
export type Seed =
  /** Members to set in a JSON file, keeping the others. */
  | { path: string; merge: object }
  /** A document whose changes are made to the JSON or TOML file too. */
  | { path: string; follow: string }
  /** A directory whose entries get links. */
  | { path: string; link: string }
  /** A directory whose files are copied when they change. */
  | { path: string; copy: string };

/** Beside a directory to copy lies its index: the name of each file, and a digest of it. */
export const INDEX_SUFFIX = '.index.json';

export function isTable(value: unknown): value is Table {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}
