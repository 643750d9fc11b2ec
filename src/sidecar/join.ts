import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { waitUntil } from '../system/waiting.ts';

/** A container counts as running before its program listens. */
const PATIENCE_MS = 20_000;

/** Joins stdin and stdout to a socket of this container. */
export async function join(path: string): Promise<void> {
  let socket: Socket | undefined;
  const dial = () => {
    socket = connect(path);
    return once(socket, 'connect').then(
      () => true,
      () => false,
    );
  };
  if (!(await waitUntil(dial, PATIENCE_MS)) || !socket) throw new Error(`nothing listens at ${path}`);
  process.stdin.pipe(socket);
  // Either side hanging up is how a connection ends.
  await pipeline(socket, process.stdout).catch(() => {});
}
