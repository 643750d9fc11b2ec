import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { codeOf } from '../errors.ts';
import { Channel } from '../protocol/channel.ts';
import { type FromMonitor, fromWire, MAX_MESSAGE_BYTES, parseMessage, type ToMonitor } from '../protocol/client.ts';
import { BUILD, FRUGAL_NODE, installed } from '../system/installation.ts';
import type { SandboxFiles } from './identity.ts';

/** The kernel's limit on a socket's path is a little above this. */
const LONGEST_PATH = 100;

export type MonitorChannel = Channel<FromMonitor, ToMonitor>;

/** Undefined when no monitor listens. */
export async function dialMonitor(files: SandboxFiles): Promise<MonitorChannel | undefined> {
  const dial = async (path: string): Promise<Socket> => {
    const socket = connect(path);
    await once(socket, 'connect');
    return socket;
  };
  try {
    const socket = await byShortPath(files.monitorSocket, dial);
    return new Channel(socket, { parse: parseMessage<FromMonitor>, maxMessageBytes: MAX_MESSAGE_BYTES });
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ECONNREFUSED', 'ECONNRESET', 'EAGAIN'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** Settles when it listens, or has found that another is there. */
export async function startMonitor(state: string, { id }: SandboxFiles): Promise<void> {
  const { spawnApart } = await import('../system/descriptors.ts');
  const monitor = spawnApart(
    process.execPath,
    [...FRUGAL_NODE, installed('dist/boot.cjs'), installed('dist/monitor.cjs'), state, id, BUILD],
    ['ignore', 'pipe', 'ignore'],
  );
  monitor.on('error', () => {}).unref();
  let said = '';
  for await (const chunk of monitor.stdout ?? []) {
    said += chunk;
    if (said.endsWith('\n')) break;
  }
  if (said.trim() !== '') throw fromWire(JSON.parse(said));
}

/** Reaches a socket however long its path is, through a link that lasts as long as `use` takes. */
export async function byShortPath<T>(path: string, use: (path: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(path) <= LONGEST_PATH) return use(path);
  const directory = mkdtempSync('/tmp/lea-');
  try {
    symlinkSync(dirname(path), join(directory, 'to'));
    return await use(join(directory, 'to', basename(path)));
  } finally {
    rmSync(directory, { recursive: true });
  }
}
