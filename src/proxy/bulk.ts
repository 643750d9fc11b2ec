import type { Socket } from 'node:net';

/** What Node reads at most. */
const SMALL = 64 * 1024;
const LARGE = 512 * 1024;
const MOST_LARGE = 32;

/** The buffers that all sockets read into. */
export class ReadBuffers {
  /** Shared, since what lands here is copied at once. */
  readonly small = Buffer.allocUnsafeSlow(SMALL);
  readonly #free: Buffer[] = [];
  #made = 0;

  /** A large buffer for the taker alone, or the small one when those have run out. */
  take(): Buffer {
    if (this.#free.length === 0 && this.#made < MOST_LARGE) {
      this.#made++;
      return Buffer.allocUnsafeSlow(LARGE);
    }
    return this.#free.pop() ?? this.small;
  }

  giveBack(buffer: Buffer): void {
    if (buffer !== this.small) this.#free.push(buffer);
  }
}

/**
 * Speeds up `from`, which is piped into `to` for good and has no other reader. Node allocates 64 KiB for every read,
 * which costs more than the copying. Once data comes in bulk, it is read into reused buffers and written on as it is.
 */
export function carryInBulk(from: Socket, to: Socket, buffers: ReadBuffers): void {
  let next: Buffer = buffers.small;

  const receive = (length: number): boolean => {
    const filled = next;
    const bytes = filled.subarray(0, length);
    next = length >= SMALL ? buffers.take() : buffers.small;

    // Bytes that wait in the stream must go first.
    if (!to.writable || filled === buffers.small || from.readableLength > 0) {
      const copy = Buffer.from(bytes);
      buffers.giveBack(filled);
      return from.push(copy);
    }
    to.write(bytes, () => {
      buffers.giveBack(filled);
      from.resume();
    });
    return to.writableLength === 0;
  };

  const begin = (chunk: Buffer) => {
    if (chunk.length < SMALL) return;
    from.off('data', begin).once('close', () => buffers.giveBack(next));
    setOnRead(from, { buffer: () => next, callback: receive });
  };
  from.on('data', begin);
}

interface SocketInsides {
  _handle: { useUserBuffer?(buffer: Buffer): void } | null;
  [member: symbol]: unknown;
}

/**
 * Gives an open socket the option `onread`, which Node takes only for one that a program dials. This sets the private
 * members that the constructor would. On a Node that lacks them the socket stays as it is, and is only slower.
 */
function setOnRead(socket: Socket, onread: { buffer(): Buffer; callback(length: number): boolean }): void {
  const insides = socket as unknown as SocketInsides;
  const members = Object.getOwnPropertySymbols(socket);
  const [buffer, callback, generator] = ['kBuffer', 'kBufferCb', 'kBufferGen'].map((name) =>
    members.find(({ description }) => description === name),
  );
  if (!buffer || !callback || !generator || !insides._handle?.useUserBuffer) return;
  Object.assign(insides, { [buffer]: onread.buffer(), [callback]: onread.callback, [generator]: onread.buffer });
  insides._handle.useUserBuffer(onread.buffer());
}
