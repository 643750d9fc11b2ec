import { randomBytes } from 'node:crypto';
import { linkSync, readFileSync, rmSync } from 'node:fs';
import { codeOf } from '../errors.ts';
import { ifPresent, writeAtomic } from '../system/files.ts';

/** For a file that another guest may be mounting, which fails if the file is replaced: only a change replaces it. */
export function writeShared(path: string, content: string | Buffer, mode = 0o644): void {
  const bytes = Buffer.from(content);
  const present = ifPresent(() => readFileSync(path)) ?? create(path, bytes, mode);
  if (!present.equals(bytes)) writeAtomic(path, bytes, { mode });
}

/** Of guests that start together, the first makes the file. Gives what it holds. */
function create(path: string, bytes: Buffer, mode: number): Buffer {
  const draft = `${path}.${randomBytes(6).toString('hex')}`;
  writeAtomic(draft, bytes, { mode });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
  return readFileSync(path);
}
