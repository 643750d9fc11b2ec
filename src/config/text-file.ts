import { chmodSync, closeSync, mkdirSync, openSync, readSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { codeOf, DiskFull, isDiskFull, LeaError } from '../errors.ts';
import { ifPresent, writeAtomic } from '../system/files.ts';
import { realPath } from '../system/links.ts';
import { LIMITS, PastLimit } from './limits.ts';

/** What stands in a text for bytes that were not UTF-8. */
export const UNDECODED = '\ufffd';

export function notUtf8(where: string): LeaError {
  return new LeaError(`${where}: this line is not UTF-8.`, 'Save the file as UTF-8.');
}

/** Reads a settings file. Lines end in LF in the result. */
export function readTextFile(path: string): string | undefined {
  const bytes = readBytes(path);
  return bytes && decodeText(path, bytes);
}

/** The same, for a file that has been read. */
export function decodeText(path: string, bytes: Buffer): string {
  return textOf(path, bytes).replace(/\r\n?/g, '\n');
}

/** Gives the function that saves a text as UTF-8, with the file's own line ends and mode, through any link. */
export function prepareRewrite(path: string, text: string): () => void {
  // Saving would lose the bytes that could not be read.
  const undecoded = text.indexOf(UNDECODED);
  if (undecoded >= 0) throw notUtf8(`${path}:${text.slice(0, undecoded).split('\n').length}`);
  const bytes = Buffer.from(withLineEndsOf(path, readBytes(path), text));
  if (bytes.length > LIMITS.bytes) throw PastLimit.byChange(path, 'bytes');
  return () => {
    try {
      replace(realPath(path), bytes);
    } catch (error) {
      if (isDiskFull(error)) throw new DiskFull(path);
      const fix = 'Make its directory writable, or edit the file by hand.';
      throw new LeaError(`${path} cannot be written (${codeOf(error)}).`, fix);
    }
  };
}

export function withLineEndsOf(path: string, old: Buffer | undefined, text: string): string {
  return text.replaceAll('\n', (old && /\r\n?|\n/.exec(textOf(path, old))?.[0]) ?? '\n');
}

function replace(path: string, bytes: Buffer): void {
  const old = statSync(path, { throwIfNoEntry: false });
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeAtomic(path, bytes, { durable: true, owner: process.getuid?.() === 0 ? old : undefined });
  // Afterwards, since the umask narrows the mode that a file is created with.
  if (old) chmodSync(path, old.mode);
}

function textOf(path: string, bytes: Buffer): string {
  if (bytes.length > LIMITS.bytes) throw new PastLimit(`${path} is`, 'bytes');
  // The Encoding Standard's "decode": UTF-8, unless a byte-order mark says otherwise.
  const text = legacyHookDecode(bytes);
  if (text.includes('\0')) throw new LeaError(`${path} is not text.`, 'Save it as UTF-8.');
  return text;
}

function readBytes(path: string): Buffer | undefined {
  try {
    return ifPresent(() => readAtMost(path, LIMITS.bytes + 1));
  } catch (error) {
    throw new LeaError(`${path} cannot be read (${codeOf(error)}).`, 'Make it a file that you can read.');
  }
}

/** A pipe or a device has no size to ask for. */
function readAtMost(path: string, most: number): Buffer {
  const fd = openSync(path, 'r');
  try {
    const buffer = Buffer.allocUnsafe(most);
    for (let length = 0; ; ) {
      const count = readSync(fd, buffer, length, most - length, null);
      length += count;
      if (count === 0 || length === most) return buffer.subarray(0, length);
    }
  } finally {
    closeSync(fd);
  }
}
