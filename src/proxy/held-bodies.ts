import { type Duplex, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { parsePush } from '../policy/github/push.ts';
import { type Request, TOO_LARGE } from '../policy/requests/request.ts';
import { refuse } from '../policy/verdict.ts';
import { hasGone, type Incoming, type Outgoing, readUntil, rejoin } from './http.ts';
import { Refused } from './reach.ts';

export interface Arrival {
  request: Request;
  incoming: Incoming;
  /** Closes when the client has gone, or has its answer. */
  client: Outgoing | Duplex;
}

/** Reads what is to be judged of requests' bodies, within what all of them together may keep in memory. */
export class HeldBodies {
  readonly #mostBytes: number;
  #bytes = 0;

  constructor(mostBytes: number) {
    this.#mostBytes = mostBytes;
  }

  async readWhole(arrival: Arrival, most: number): Promise<Buffer | typeof TOO_LARGE> {
    if (Number(arrival.request.headers['content-length']) > most) return TOO_LARGE;
    const { head, value } = await this.#hold(
      arrival,
      unzipped(arrival),
      (_chunk, length) => length > most || undefined,
    );
    return value ? TOO_LARGE : head;
  }

  /** Only the commands are held. `rest` is the whole body again, whose pack streams through, or is read and dropped. */
  async readPush(arrival: Arrival) {
    const body = unzipped(arrival);
    let start = Buffer.alloc(0);
    const { head, value } = await this.#hold(arrival, body, (chunk, length) => {
      // With room to spare, so that what has come is not copied for every chunk.
      if (length > start.length) start = Buffer.concat([start], 2 * length);
      chunk.copy(start, length - chunk.length);
      return parsePush(start.subarray(0, length));
    });
    const push = value ?? refuse('bad-request', 'it ends before its commands do');
    return { push, rest: Readable.from(rejoin(head, body), { objectMode: false }) };
  }

  /** Reads as `readUntil` does. The bytes count until the client closes. */
  #hold<T>({ client }: Arrival, body: Readable, parse: (chunk: Buffer, length: number) => T | undefined) {
    let held = 0;
    const free = () => {
      this.#bytes -= held;
      held = 0;
    };
    client.once('close', free);
    return readUntil(body, (chunk, length) => {
      this.#bytes += length - held;
      held = length;
      if (this.#bytes <= this.#mostBytes) return parse(chunk, length);
      free();
      throw new Refused(refuse('rate', 'too many large requests are under way at once'));
    }).finally(() => hasGone(client) && free());
  }
}

function unzipped({ request, incoming }: Arrival): Readable {
  if (!/^(x-)?gzip$/i.test(String(request.headers['content-encoding']))) return incoming;
  const body = incoming.pipe(createGunzip()).on('error', () => {});
  incoming.once('close', () => incoming.complete || body.destroy());
  return body;
}
