import { Duplex } from 'node:stream';

export const [MESSAGE, DATA, END, CREDIT, CANCEL] = [0, 1, 2, 3, 4];

export function sized(payload: Buffer): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(payload.length);
  return Buffer.concat([length, payload]);
}

export const frame = (kind: number, id: number, payload: string | Buffer = '') =>
  Buffer.concat([Buffer.of(kind, 0, 0, 0, id), sized(Buffer.from(payload))]);

export const message = (value: unknown) => frame(MESSAGE, 0, JSON.stringify(value));

/** A connection whose other end is the test, which pushes what is to arrive and finds in `sent` what has left. */
export function connection() {
  const sent: Buffer[] = [];
  const stream = new Duplex({
    read() {},
    write(chunk, _encoding, done) {
      sent.push(chunk);
      done();
    },
    final(done) {
      done();
      this.push(null);
    },
  });
  return { stream, sent };
}

/** A channel writes each frame whole. */
export const messagesIn = (sent: Buffer[]) =>
  sent.filter(([kind]) => kind === MESSAGE).map((each) => JSON.parse(each.subarray(9).toString()));
