import { execFileSync } from 'node:child_process';
import { closeSync, constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { isatty } from 'node:tty';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';

/** Where a child writes one of its outputs. */
export interface Outlet {
  fd: number;
  /** To be called once the child has its copy. Resolves when all that it wrote has been passed on. */
  handOver(): Promise<void>;
}

/**
 * What Node calls a pipe is a socket, which /dev/stdout cannot open. So a stream gets a real one. So does a terminal,
 * whose descriptor could be read from.
 */
export function outletTo(sink: Writable): Outlet {
  if ('fd' in sink && typeof sink.fd === 'number' && !isatty(sink.fd)) return { fd: sink.fd, handOver: async () => {} };
  const directory = mkdtempSync(join(tmpdir(), 'lea-pipe-'));
  try {
    const path = join(directory, 'pipe');
    execFileSync(findProgram('mkfifo', SYSTEM_PATH) ?? '/usr/bin/mkfifo', [path], { env: {}, stdio: 'ignore' });
    const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const fd = openSync(path, constants.O_WRONLY);
    const reader = new Socket({ fd: readEnd, writable: false }).on('error', () => {});
    const closed = new Promise<void>((resolve) => reader.once('close', () => resolve()));
    reader.pipe(sink, { end: false });
    return {
      fd,
      handOver() {
        closeSync(fd);
        return closed;
      },
    };
  } finally {
    rmSync(directory, { recursive: true });
  }
}
