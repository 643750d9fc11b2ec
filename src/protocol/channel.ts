import { Duplex, Readable, Writable } from 'node:stream';

/*
 * Messages and byte streams over one connection. A frame is its kind (1 byte), its stream (4) and its length (4), then
 * the payload. A stream's reader grants credit as it consumes, so a slow reader holds up its own writer and no other.
 */

const [MESSAGE, DATA, END, CREDIT, CANCEL] = [0, 1, 2, 3, 4];
const HEADER_BYTES = 9;
const FRAME_BYTES = 64 * 1024;
/** How much of one stream may be on its way. */
const WINDOW_BYTES = 512 * 1024;
const NOTHING = Buffer.alloc(0);

export interface ChannelOptions<In> {
  /** Gives undefined for what is no message, which closes the channel. */
  parse(value: unknown): In | undefined;
  maxMessageBytes: number;
}

interface Incoming {
  stream: Readable;
  /** Received, and not yet granted again. */
  owed: number;
  hasEnded: boolean;
}

interface Outgoing {
  stream: Writable;
  credit: number;
  resume?: (() => void) | undefined;
}

export class Channel<In, Out> {
  onMessage: (message: In) => void = () => {};
  /** Settles when the connection has gone, from either side. */
  readonly closed: Promise<void>;
  readonly #connection: Duplex;
  readonly #options: ChannelOptions<In>;
  readonly #incoming = new Map<number, Incoming>();
  readonly #outgoing = new Map<number, Outgoing>();
  #chunks: Buffer[] = [];
  #buffered = 0;
  #needed = HEADER_BYTES;
  #isReceiving = false;

  constructor(connection: Duplex, options: ChannelOptions<In>) {
    this.#connection = connection;
    this.#options = options;
    this.closed = new Promise<void>((resolve) => {
      if (connection.destroyed) resolve();
      connection.once('close', resolve);
    }).then(() => this.#abandon());
    connection.on('data', (chunk: Buffer) => this.#receive(chunk));
    for (const event of ['end', 'error']) connection.on(event, () => connection.destroy());
  }

  get isOpen(): boolean {
    return this.#connection.writable;
  }

  /** Whether much that was sent has yet to leave. */
  get isCongested(): boolean {
    return this.#connection.writableLength > 16 * WINDOW_BYTES;
  }

  send(message: Out): void {
    this.#write(MESSAGE, 0, Buffer.from(JSON.stringify(message)));
  }

  /** To be opened before the other side can write to it. Destroying it makes that side's writes fail. */
  readable(id: number): Readable {
    const stream = new Readable({
      // Node asks before it takes the bytes out of its buffer, and does not ask again.
      read: () => process.nextTick(() => this.#grant(id)),
      destroy: (error, done) => {
        if (this.#incoming.delete(id) && !incoming.hasEnded) this.#write(CANCEL, id);
        done(error);
      },
    });
    const incoming = { stream, owed: 0, hasEnded: false };
    this.#incoming.set(id, incoming);
    if (this.#connection.destroyed) this.#end(incoming);
    return stream;
  }

  /** It is destroyed, with no error, when the other side no longer reads it. */
  writable(id: number): Writable {
    const pour = (bytes: Buffer, done: () => void) => {
      outgoing.resume = undefined;
      let rest = bytes;
      while (rest.length > 0 && outgoing.credit > 0) {
        const part = rest.subarray(0, Math.min(outgoing.credit, FRAME_BYTES));
        outgoing.credit -= part.length;
        this.#write(DATA, id, part);
        rest = rest.subarray(part.length);
      }
      outgoing.resume = rest.length > 0 ? () => pour(rest, done) : undefined;
      if (rest.length === 0) done();
    };
    const stream = new Writable({
      write: (chunk: Buffer, _encoding, done) => pour(chunk, done),
      destroy: (error, done) => {
        if (this.#outgoing.delete(id)) this.#write(END, id);
        done(error);
      },
    });
    const outgoing: Outgoing = { stream, credit: WINDOW_BYTES };
    this.#outgoing.set(id, outgoing);
    if (this.#connection.destroyed) stream.destroy();
    return stream.on('error', () => {});
  }

  /** Two streams as one connection, which has the channel to itself. */
  duplex(reads: number | Readable, writes: number): Duplex {
    const readable = typeof reads === 'number' ? this.readable(reads) : reads;
    return Duplex.from({ readable, writable: this.writable(writes) })
      .on('error', () => {})
      .once('close', () => this.close());
  }

  /** The other side hangs up once it has read all. If this one did, a write of the other's would fail and lose the rest. */
  close(): void {
    this.#connection.end();
  }

  destroy(): void {
    this.#connection.destroy();
  }

  #write(kind: number, id: number, payload: Buffer = NOTHING): void {
    if (!this.isOpen) return;
    const frame = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
    frame.writeUInt8(kind, 0);
    frame.writeUInt32BE(id, 1);
    frame.writeUInt32BE(payload.length, 5);
    payload.copy(frame, HEADER_BYTES);
    this.#connection.write(frame);
    // Only a peer that grants credit and never reads can let this much gather.
    const most = this.#options.maxMessageBytes + 64 * WINDOW_BYTES + this.#outgoing.size * WINDOW_BYTES;
    if (this.#connection.writableLength > most) this.destroy();
  }

  #receive(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    // Within one process, an answer can arrive while the frame that caused it is still being handled.
    if (this.#isReceiving) return;
    this.#isReceiving = true;
    try {
      while (this.#buffered >= this.#needed && !this.#connection.destroyed) this.#takeFrames();
    } finally {
      this.#isReceiving = false;
    }
  }

  #takeFrames(): void {
    const [first = NOTHING, ...others] = this.#chunks.splice(0);
    let bytes = others.length === 0 ? first : Buffer.concat([first, ...others]);
    this.#buffered = 0;
    for (this.#needed = HEADER_BYTES; bytes.length >= HEADER_BYTES && !this.#connection.destroyed; ) {
      const [kind, id, length] = [bytes.readUInt8(0), bytes.readUInt32BE(1), bytes.readUInt32BE(5)];
      if (length > (kind === MESSAGE ? this.#options.maxMessageBytes : FRAME_BYTES)) return this.destroy();
      if (bytes.length < HEADER_BYTES + length) {
        this.#needed = HEADER_BYTES + length;
        break;
      }
      if (!this.#take(kind, id, bytes.subarray(HEADER_BYTES, HEADER_BYTES + length))) return this.destroy();
      bytes = bytes.subarray(HEADER_BYTES + length);
    }
    if (bytes.length > 0) this.#chunks.unshift(bytes);
    this.#buffered += bytes.length;
  }

  /** Tells whether the frame was lawful. One for a stream that has gone is merely late. */
  #take(kind: number, id: number, payload: Buffer): boolean {
    const [incoming, outgoing] = [this.#incoming.get(id), this.#outgoing.get(id)];
    switch (kind) {
      case MESSAGE: {
        const message = this.#options.parse(parseJson(payload));
        if (message !== undefined) this.onMessage(message);
        return message !== undefined;
      }
      case DATA:
        if (!incoming || incoming.hasEnded || payload.length === 0) return true;
        incoming.owed += payload.length;
        if (incoming.owed > WINDOW_BYTES) return false;
        // A copy, or a few bytes would keep a whole chunk of the connection in memory.
        if (incoming.stream.push(payload.length < 4096 ? Buffer.from(payload) : payload)) this.#grant(id);
        return true;
      case END:
        if (incoming) this.#end(incoming);
        return true;
      case CREDIT:
        if (payload.length !== 4) return false;
        if (!outgoing) return true;
        outgoing.credit += payload.readUInt32BE();
        if (outgoing.credit > WINDOW_BYTES) return false;
        outgoing.resume?.();
        return true;
      case CANCEL:
        outgoing?.stream.destroy();
        return true;
      default:
        return false;
    }
  }

  /** Only for what has been consumed, and in large steps, so that a keystroke costs one frame. */
  #grant(id: number): void {
    const incoming = this.#incoming.get(id);
    const consumed = incoming ? incoming.owed - incoming.stream.readableLength : 0;
    if (!incoming || consumed < WINDOW_BYTES / 4) return;
    const payload = Buffer.allocUnsafe(4);
    payload.writeUInt32BE(consumed);
    incoming.owed -= consumed;
    this.#write(CREDIT, id, payload);
  }

  #end(incoming: Incoming): void {
    if (!incoming.hasEnded) incoming.stream.push(null);
    incoming.hasEnded = true;
  }

  /** What has arrived can still be read. */
  #abandon(): void {
    for (const incoming of this.#incoming.values()) this.#end(incoming);
    for (const { stream } of this.#outgoing.values()) stream.destroy();
  }
}

function parseJson(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}
