import { decodeName, native } from '../../system/names.ts';

/** Thrown inside the readers of git's files, and never out of them. */
export class Damaged extends Error {}

/** The result, or undefined if the bytes were not as they should be. A read past their end is a RangeError. */
export function unlessDamaged<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (error instanceof Damaged || error instanceof RangeError) return undefined;
    throw error;
  }
}

/** A place in some bytes, which moves on as they are read. */
export class Cursor {
  readonly #bytes: Buffer;
  at: number;

  constructor(bytes: Buffer, at: number) {
    this.#bytes = bytes;
    this.at = at;
  }

  /** git's number of variable length, in which no value has two spellings. */
  varint(): number {
    for (let value = 0; value < 2 ** 46; value++) {
      const byte = this.#bytes[this.at++];
      if (byte === undefined) break;
      value = value * 128 + (byte & 0x7f);
      if (byte < 0x80) return value;
    }
    throw new Damaged();
  }

  text(length: number, encoding: 'latin1' | 'hex'): string {
    this.at += length;
    if (this.at > this.#bytes.length) throw new Damaged();
    return this.#bytes.toString(encoding, this.at - length, this.at);
  }
}

/** From one character for each byte. Each name is decoded alone, as when a directory is listed. */
export function decodePath(latin1: string): string {
  if (!/[\x80-\xff]/.test(latin1)) return latin1;
  return latin1.replace(/[^/]+/g, (name) => decodeName(Buffer.from(name, 'latin1')));
}

export function encodePath(path: string): string {
  const bytes = native(path);
  return (typeof bytes === 'string' ? Buffer.from(bytes) : bytes).toString('latin1');
}
