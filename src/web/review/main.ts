// The program of process.ts. It ends once lea web has gone, and what it had begun is done.

import { LeaError } from '../../errors.ts';
import { BUILD } from '../../system/installation.ts';
import { failureOf } from '../method.ts';
import { Reviewer } from './reviewer.ts';
import type { Reply, Request } from './types.ts';

const reviewer = new Reviewer();

process.on('message', async (request: Request) => {
  const reply: Reply = await answer(request).then(
    (value) => ({ id: request.id, value }),
    (error) => ({ id: request.id, failure: failureOf(error) }),
  );
  process.send?.(reply, () => {});
});

async function answer({ build, paths, name, parameters }: Request): Promise<unknown> {
  if (build !== BUILD) throw new LeaError('lea has changed since lea web started.', 'Run lea web again.');
  const caller = { env: process.env, cwd: '/', paths, report: { note() {}, warn() {} } };
  return reviewer[name](caller, parameters as never);
}
