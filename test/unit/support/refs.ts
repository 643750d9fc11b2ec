import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { readRefs } from '../../../src/workspace/git/refs.ts';

export type Files = Record<string, Buffer | string | undefined>;

export function filesIn(directory: string): Record<string, Buffer> {
  const paths = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  return Object.fromEntries(
    paths
      .filter((path) => statSync(join(directory, path)).isFile())
      .map((path) => [path, readFileSync(join(directory, path))]),
  );
}

/** A git directory that test/fixtures/reftable/make.sh made. */
export const reftable = (name: string) => filesIn(join(import.meta.dirname, '../../fixtures/reftable', name));

export const tablesOf = (files: Files) =>
  Object.keys(files)
    .filter((path) => path.endsWith('.ref'))
    .sort();

export function refsIn(files: Files): Map<string, string> {
  return readRefs(
    (path) => (files[path] === undefined ? undefined : Buffer.from(files[path])),
    (directory) => Object.keys(files).filter((path) => path.startsWith(`${directory}/`)),
  );
}
