import { Duplex, type Readable, type Writable } from 'node:stream';

/** Joins two connections. Half-closes pass through; when one side is gone, the other follows. */
export function splice(one: Duplex, other: Duplex): void {
  carry(one, other);
  carry(other, one);
}

function carry(from: Duplex, to: Duplex): void {
  // After a clean end the other side still gets what is queued for it. After a break there is nothing to wait for.
  const follow = () => (from.readableEnded && !to.writableFinished ? to.end(() => to.destroy()) : to.destroy());
  from.on('error', () => to.destroy());
  if (from.destroyed) return void follow();
  if (from.readableEnded) to.end();
  // `pipe` would add a dozen listeners, to undo what is never undone here.
  from.on('data', (chunk) => to.write(chunk) || from.pause()).on('end', () => to.end());
  to.on('drain', () => from.resume());
  from.on('close', follow).resume();
}

/** Two one-way streams as one. It closes, with no error, when `input` is over. `decode` unwraps what arrives. */
export function joinStreams(input: Readable, output: Writable, decode = (chunk: Buffer) => [chunk]): Duplex {
  const joined = new Duplex({
    read: () => void input.resume(),
    write: (chunk, _encoding, done) => void output.write(chunk, () => done()),
    final: (done) => void output.end(() => done()),
    destroy: (error, done) => {
      input.destroy();
      output.destroy();
      done(error);
    },
  });
  input.on('data', (chunk: Buffer) => {
    for (const part of decode(chunk)) if (!joined.push(part)) input.pause();
  });
  // What has arrived can still be read.
  const finish = () => (joined.readableLength > 0 ? joined.push(null) : joined.destroy());
  for (const event of ['end', 'close', 'error']) input.on(event, finish);
  output.on('error', () => {});
  return joined.once('end', () => joined.destroy());
}
