import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { scratch } from '../../support/files.ts';

function joinTo(serve: (socket: Socket) => void) {
  const path = join(scratch(), 'socket');
  const joiner = spawn('perl', ['src/sidecar/join.pl', path]);
  const server = createServer({ allowHalfOpen: true }, serve).listen(path);
  onTestFinished(() => void server.close());
  return joiner;
}

test('it carries every byte both ways, and passes on the end of its input', async () => {
  const joiner = joinTo((socket) => socket.pipe(socket));
  const bytes = randomBytes(2 ** 22);
  joiner.stdin.end(bytes);
  expect((await buffer(joiner.stdout)).equals(bytes)).toBe(true);
});

test('it ends when the socket hangs up, though its input is open', async () => {
  const joiner = joinTo((socket) => socket.end('bye'));
  const [said, [code]] = await Promise.all([buffer(joiner.stdout), once(joiner, 'close')]);
  expect([String(said), code]).toEqual(['bye', 0]);
});
