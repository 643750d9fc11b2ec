import { isUtf8 } from 'node:buffer';
import type { Entry } from './format.ts';
import type { Objects } from './objects.ts';

/* A file's content as text. It stays bytes until it is shown, so that no difference is lost in decoding. */

export const MAX_TEXT_BYTES = 64 << 20;
/** As in git, a NUL among so many bytes makes a file binary. */
const PROBED_BYTES = 8_000;
const MARKS: Record<string, Text['encoding']> = { fffe: 'UTF-16LE', feff: 'UTF-16BE' };
const SPELT = Array.from({ length: 256 }, (_, byte) => Buffer.from(`\\x{${byte.toString(16)}}`));

export type Contents = Pick<Objects, 'read' | 'readStart'>;

export interface Text {
  bytes: Buffer;
  /** What the file is in, if `bytes` were converted to UTF-8. */
  encoding?: 'UTF-16LE' | 'UTF-16BE';
}

export function readText(objects: Contents, { content, size }: Entry): Text | 'binary' | 'too large' {
  if (size > MAX_TEXT_BYTES) return 'too large';
  const isSmall = size <= PROBED_BYTES;
  const start = isSmall ? objects.read(content) : objects.readStart(content, PROBED_BYTES);
  const hasNul = start.includes(0);
  // Without a NUL the mark may be a disguise: a shell would still run the bytes after it.
  const encoding = hasNul ? MARKS[start.toString('hex', 0, 2)] : undefined;
  if (hasNul && !encoding) return 'binary';
  const bytes = isSmall ? start : objects.read(content);
  return encoding ? fromUtf16(bytes, encoding) : { bytes };
}

function fromUtf16(bytes: Buffer, encoding: Text['encoding']): Text | 'binary' {
  if (bytes.length % 2 !== 0) return 'binary';
  const units = encoding === 'UTF-16BE' ? Buffer.from(bytes).swap16() : bytes;
  const text = units.toString('utf16le', 2);
  return /[\0\p{Cs}]/u.test(text) ? 'binary' : { bytes: Buffer.from(text), encoding };
}

/** Valid UTF-8, in which each byte that was not is spelt out, as in `caf\x{e9}`. */
export function spellInvalidBytes(bytes: Buffer): Buffer {
  if (isUtf8(bytes)) return bytes;
  const spelt = Buffer.allocUnsafe(bytes.length * '\\x{ff}'.length);
  let end = 0;
  for (let at = 0; at < bytes.length; ) {
    const length = characterLength(bytes, at);
    if (length === 0) for (const byte of SPELT[bytes[at++] ?? 0] ?? []) spelt[end++] = byte;
    for (let left = length; left > 0; left--) spelt[end++] = bytes[at++] ?? 0;
  }
  return spelt.subarray(0, end);
}

/** Zero if no character starts there. */
function characterLength(bytes: Buffer, at: number): number {
  const first = bytes[at] ?? 0;
  if (first < 0x80) return 1;
  if (first < 0xc2 || ((bytes[at + 1] ?? 0) & 0xc0) !== 0x80) return 0;
  const length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  return isUtf8(bytes.subarray(at, at + length)) ? length : 0;
}
