import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { POD } from '../protocol/pods.ts';
import { serveProbes } from './probe.ts';
import { Sidecar } from './sidecar.ts';

const LOOK_MS = 250;
/** For the runs' last output to reach the volume. */
const LAST_WORDS_MS = 300;

/** The life of a pod's sidecar. Without a deadline, the pod has no guest, and only its volume is to be read. */
export async function serve(deadlineSeconds: number | undefined): Promise<void> {
  const sidecar = new Sidecar({
    volume: POD.volume,
    stock: POD.stock,
    deadlineMs: (deadlineSeconds ?? Number.POSITIVE_INFINITY) * 1000,
    awaitGuest: deadlineSeconds === undefined ? undefined : awaitGuest,
    now: () => performance.now(),
  });
  createServer((socket) => sidecar.accept(socket)).listen(POD.socket);
  serveProbes(POD.proberSocket);
  let isEnding = false;
  process.once('SIGTERM', () => {
    isEnding = true;
  });
  while (!isEnding && sidecar.look()) await sleep(LOOK_MS);
  sidecar.end();
  await sleep(LAST_WORDS_MS);
}

async function awaitGuest(): Promise<Socket> {
  const server = createServer({ noDelay: true }).listen(POD.guestPort, '127.0.0.1');
  const [socket] = await once(server, 'connection');
  server.close();
  return socket;
}
