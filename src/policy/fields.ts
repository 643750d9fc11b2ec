/** Takes fields off the front of a buffer, and throws at its end. */
export class Fields {
  readonly #bytes: Buffer;
  readonly #end: number;
  #at: number;

  constructor(bytes: Buffer, start = 0, end = bytes.length) {
    this.#bytes = bytes;
    this.#at = start;
    this.#end = end;
  }

  get isEmpty(): boolean {
    return this.#at === this.#end;
  }

  take(length: number): Buffer {
    return this.#bytes.subarray(this.#pass(length), this.#at);
  }

  number(width: number): number {
    return this.#bytes.readUIntBE(this.#pass(width), width);
  }

  /** A field that starts with its own length. */
  sized(width: number): Buffer {
    return this.take(this.number(width));
  }

  vector(width: number): Fields {
    return new Fields(this.#bytes, this.#pass(this.number(width)), this.#at);
  }

  /** Moves past a field, and gives where it began. */
  #pass(length: number): number {
    if (length > this.#end - this.#at) throw new RangeError('a field runs past its container');
    this.#at += length;
    return this.#at - length;
  }
}
