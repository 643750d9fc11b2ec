import * as z from 'zod';
import { breadthWarning } from '../../config/breadth.ts';
import type { Straggler } from '../../sandbox/refresh.ts';
import { answerApproval } from '../../supervision/approvals/answer.ts';
import { engage, resume } from '../../supervision/estop/estop.ts';
import { parseStop } from '../../supervision/estop/parse.ts';
import { type Context, type Handlers, maybe, method, text } from '../method.ts';

const stop = { level: text, name: maybe };

/** Approvals and the emergency stop. */
export function controls({ caller }: Context): Pick<Handlers, 'answer' | 'estop' | 'resume'> {
  return {
    answer: method(
      { id: z.string().length(8), reply: z.enum(['approve', 'always', 'reject']) },
      async ({ id, reply }) => {
        const { kind, subject } = await answerApproval(caller, id, reply);
        const warning = kind === 'host' && reply !== 'reject' ? breadthWarning(subject) : undefined;
        return { warnings: warning ? [warning] : [] };
      },
    ),
    estop: method(stop, async ({ level, name }) => confirmed(await engage(caller, parseStop(level, name)))),
    resume: method({ stops: z.array(z.object(stop)), code: maybe }, async ({ stops, code }) =>
      confirmed(
        await resume(
          caller,
          stops.map(({ level, name }) => parseStop(level, name)),
          async () => code || undefined,
        ),
      ),
    ),
  };
}

function confirmed({ stragglers }: { stragglers: Straggler[] }): { warnings: string[] } {
  return { warnings: stragglers.map(({ id, reason }) => `Not confirmed by ${id}: ${reason}`) };
}
