// lea's own program in the pods of a sandbox on a cluster. It never shares a container with a run.

import { messageOf } from '../errors.ts';
import { POD } from '../protocol/pods.ts';
import { joinStreams } from '../system/splice.ts';

async function perform([task, subject = '']: string[]): Promise<unknown> {
  switch (task) {
    case 'transfer':
      return (await import('./transfer.ts')).serveTransfer(
        joinStreams(process.stdin, process.stdout),
        `${POD.volume}/transfer`,
      );
    case 'serve':
      return (await import('./serve.ts')).serve(Number(subject));
    case 'read':
      return (await import('./serve.ts')).serve(undefined);
    case 'listen':
      return (await import('./probe.ts')).listen();
    case 'probe':
      return (await import('./probe.ts')).probe(process.stdin, process.stdout, Number(subject));
    default:
      throw new Error(`unknown task ${task}`);
  }
}

perform(process.argv.slice(2)).then(
  () => process.exit(0),
  (error) => process.stderr.write(`${messageOf(error)}\n`, () => process.exit(1)),
);
