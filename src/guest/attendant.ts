import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { createServer, Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { INSIDE } from '../policy/inside.ts';
import { splice } from '../system/splice.ts';
import { read, signalRun } from './processes.ts';
import { overSocket } from './proxy-link.ts';
import { reside } from './resident.ts';

const LAUNCHER = 3;

/** Serves one run that has no network: it stands in for the proxy on the loopback, and delivers the launcher's signals and sizes. */
export async function attend(run: string): Promise<void> {
  const relay = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    splice(client, overSocket());
  });
  await once(relay.listen({ host: '127.0.0.1', port: INSIDE.proxyPort, backlog: 4096 }), 'listening');
  void reside(overSocket, run);
  writeSync(1, 'ready\n');

  for await (const order of createInterface({ input: new Socket({ fd: LAUNCHER }) })) {
    await (order.startsWith('SIG') ? signalRun(run, order) : resize(run, order));
  }
  // The launcher has died, perhaps before the kernel was told to end the sandbox with it.
  await signalRun(run, 'SIGKILL');
}

/** The kernel tells the programs on the terminal. */
async function resize(run: string, size: string): Promise<void> {
  const [rows = '', columns = ''] = size.split(' ');
  const { spawnSync } = await import('node:child_process');
  spawnSync('/bin/stty', ['-F', read(`${INSIDE.run}/${run}.tty`).trim(), 'rows', rows, 'columns', columns], {
    timeout: 1_000,
  });
}
