import { setImmediate as nextTurn } from 'node:timers/promises';
import * as z from 'zod';
import type { Finding } from '../../backends/diagnosis.ts';
import { diagnoseMachine, diagnoseSandbox } from '../../doctor/doctor.ts';
import type { Caller } from '../../sandbox/target.ts';
import { searchEvents } from '../../supervision/audit/read.ts';
import { allowRefused } from '../../supervision/egress/allow-refused.ts';
import { dailyUsage } from '../../supervision/usage.ts';
import { withReporter } from '../../system/reporter.ts';
import { type Context, type Handlers, maybe, method, text } from '../method.ts';

const time = z.number().optional();
const cursor = z.record(text, z.object({ segment: z.int().nonnegative(), offset: z.int().nonnegative() }));
const filter = z.object({ text: maybe, type: maybe, result: maybe, sandbox: maybe, since: time, until: time });
/** A rule has a method, a host and a path. */
const entry = z.string().max(500);

export function panels({ caller }: Context): Pick<Handlers, 'events' | 'usage' | 'doctor' | 'allow'> {
  const { paths } = caller;
  const examine = examiner(caller);
  return {
    events: method({ filter, limit: z.int().min(1).max(500), before: cursor.optional() }, (asked, { signal }) =>
      searchEvents(paths, asked.filter, asked.limit, { before: asked.before, signal }),
    ),
    usage: method({ days: z.int().min(1).max(90) }, ({ days }) => dailyUsage(paths, days, Date.now())),
    doctor: method({ sandbox: maybe }, ({ sandbox }) => examine(sandbox)),
    allow: method({ sandbox: text, entry }, async ({ sandbox, entry }) => {
      const said: string[] = [];
      const heard = withReporter(caller, { note() {}, warn: (warning: string) => void said.push(warning) });
      const { warnings } = await allowRefused(heard, sandbox, entry);
      return { warnings: [...said, ...warnings] };
    }),
  };
}

/** Tabs that ask at once share one examination, and each begins in a turn of its own, so that a stop gets between. */
function examiner(caller: Caller): (sandbox: string | undefined) => Promise<Finding[]> {
  const underWay = new Map<string | undefined, Promise<Finding[]>>();
  let turn: Promise<unknown> = Promise.resolve();
  return (sandbox) => {
    const earlier = underWay.get(sandbox);
    if (earlier) return earlier;
    turn = turn.then(() => nextTurn());
    const findings = turn
      .then(() => (sandbox === undefined ? diagnoseMachine(caller) : diagnoseSandbox(caller, sandbox)))
      .finally(() => underWay.delete(sandbox));
    underWay.set(sandbox, findings);
    return findings;
  };
}
