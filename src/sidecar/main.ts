// lea's own program in the pods of a sandbox on a cluster. It never shares a container with a run.

import { Duplex } from 'node:stream';
import { messageOf } from '../errors.ts';
import { POD } from '../protocol/pods.ts';
import { serveTransfer } from './transfer.ts';

async function perform([task]: string[]): Promise<unknown> {
  switch (task) {
    case 'transfer':
      return serveTransfer(
        Duplex.from({ readable: process.stdin, writable: process.stdout }),
        `${POD.volume}/transfer`,
      );
    default:
      throw new Error(`unknown task ${task}`);
  }
}

perform(process.argv.slice(2)).then(
  () => process.exit(0),
  (error) => process.stderr.write(`${messageOf(error)}\n`, () => process.exit(1)),
);
