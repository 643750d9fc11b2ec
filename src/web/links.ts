import { once } from 'node:events';
import { chmodSync, mkdirSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Paths } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { byShortPath } from '../sandbox/monitor-socket.ts';
import { ownPorts } from '../sandbox/own-ports.ts';
import { within } from '../system/waiting.ts';

/* A server with no terminal gives new links on a socket in lea's state, which only the user can reach. */

const ANSWER_MS = 5_000;

function socketOf({ state }: Paths, port: number): string {
  return join(state, 'web', `${port}.sock`);
}

/** Gives what ends it. */
export async function offerLinks(paths: Paths, port: number, newLink: () => string): Promise<() => void> {
  const path = socketOf(paths, port);
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  chmodSync(dirname(path), 0o700);
  rmSync(path, { force: true });
  const server = createServer((socket) => socket.on('error', () => {}).end(newLink()));
  await byShortPath(path, (short) => once(server.listen(short), 'listening'));
  return () => void server.close();
}

/** From the server on that port, or else from the only one. */
export async function askForLink(paths: Paths, wanted: number | undefined): Promise<string> {
  const ports = [...new Set(ownPorts(paths))].filter((port) => port === (wanted ?? port));
  const [port, another] = ports;
  if (port === undefined)
    throw new LeaError(`lea web is not running${wanted ? ` on port ${wanted}` : ''}.`, 'Start it with: lea web');
  if (another !== undefined) throw new LeaError(`lea web runs on ports ${ports.join(', ')}.`, 'Add --port.', 'usage');
  const link = await byShortPath(socketOf(paths, port), async (path) => {
    const socket = connect(path);
    return within(ANSWER_MS, text(socket)).finally(() => socket.destroy());
  }).catch(() => undefined);
  if (link) return link;
  throw new LeaError(`lea web on port ${port} does not answer.`, 'End it, and run lea web again.');
}
