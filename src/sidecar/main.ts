// lea's own program in the pods of a sandbox on a cluster. It never shares a container with a run.

import { messageOf } from '../errors.ts';

async function perform([task]: string[]): Promise<unknown> {
  switch (task) {
    default:
      throw new Error(`unknown task ${task}`);
  }
}

perform(process.argv.slice(2)).then(
  () => process.exit(0),
  (error) => process.stderr.write(`${messageOf(error)}\n`, () => process.exit(1)),
);
