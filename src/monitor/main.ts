// The monitor of one sandbox. Its first client starts it, and reads one line: empty once it listens, or else an error.

import { once } from 'node:events';
import { chmodSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname } from 'node:path';
import { DiskFull, isDiskFull, LeaError } from '../errors.ts';
import { toWire } from '../protocol/client.ts';
import { sandboxFiles } from '../sandbox/identity.ts';
import { byShortPath } from '../sandbox/monitor-socket.ts';
import { BUILD } from '../system/installation.ts';
import { tryLock } from '../system/lock.ts';
import { nudgeThreadPool } from '../system/runtime.ts';
import { Monitor } from './server.ts';

/** For the client that started it, which may have died. */
const FIRST_CLIENT_MS = 5_000;

const [state = '', id = '', build] = process.argv.slice(2);
const files = sandboxFiles({ state }, id);

async function serve(): Promise<void> {
  // It would make way for its own client, time after time.
  if (build !== BUILD)
    throw new LeaError('lea has been replaced since this program started.', 'Start the program again.');
  // Of monitors that start together, one stays. The lock is free once this process has gone.
  if (!tryLock(files.monitorLock)) process.exit(0);
  mkdirSync(dirname(files.monitorSocket), { recursive: true, mode: 0o700 });
  chmodSync(dirname(files.monitorSocket), 0o700);
  rmSync(files.monitorSocket, { force: true });
  const monitor = new Monitor(files, leave);
  const server = createServer((socket) => monitor.accept(socket));
  await byShortPath(files.monitorSocket, (path) => once(server.listen(path), 'listening'));
  chmodSync(files.monitorSocket, 0o600);
  server.on('error', () => {});
  setTimeout(() => monitor.leaveIfDone(), FIRST_CLIENT_MS);
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.once(signal, () => void monitor.stop());
  // Without a listener, this signal would open Node's debugger to every user of the machine.
  process.on('SIGUSR1', () => {});
  nudgeThreadPool();
}

function leave(): void {
  rmSync(files.monitorSocket, { force: true });
  // What a launch that was given up had started, such as npm, is in this process group.
  process.once('exit', () => process.kill(0, 'SIGTERM'));
  process.exit(0);
}

// Its guests end with it, and the next lea clears up and names this file.
process.on('uncaughtException', (error) => {
  try {
    writeFileSync(files.monitorLog, `${new Date().toISOString()} ${error.stack}\n`, { mode: 0o600 });
  } finally {
    process.exit(1);
  }
});
process.stdout.on('error', () => {});
serve().then(
  () => process.stdout.write('\n'),
  (error) => {
    const told = isDiskFull(error) ? new DiskFull(state) : error;
    process.stdout.write(`${JSON.stringify(toWire(told))}\n`, () => process.exit(1));
  },
);
