import * as z from 'zod';
import { diagnose } from '../../doctor/doctor.ts';
import type { LogEvent } from '../../protocol/events.ts';
import { newestEvents } from '../../supervision/audit/read.ts';
import { allowableEntry, allowRefused } from '../../supervision/egress/allow-refused.ts';
import { dailyUsage } from '../../supervision/usage.ts';
import type { ShownEvent } from '../api.ts';
import { type Context, type Handlers, maybe, method, text } from '../method.ts';

const cursor = z.record(text, z.object({ segment: z.int().nonnegative(), offset: z.int().nonnegative() }));
const filter = z.object({ text: maybe, type: maybe, result: maybe, sandbox: maybe });

export function panels({ caller }: Context): Pick<Handlers, 'events' | 'usage' | 'doctor' | 'allow'> {
  const { paths } = caller;
  return {
    events: method({ filter, limit: z.int().min(1).max(500), before: cursor.optional() }, (asked) => {
      const { events, older } = newestEvents(paths, asked.filter, asked.limit, asked.before);
      return { events: events.map(shown), older };
    }),
    usage: method({ days: z.int().min(1).max(90) }, ({ days }) => dailyUsage(paths, days, Date.now())),
    doctor: method({}, () => diagnose(caller, {})),
    allow: method({ sandbox: text, entry: text }, ({ sandbox, entry }) => allowRefused(caller, sandbox, entry)),
  };
}

export function shown(event: LogEvent): ShownEvent {
  return { ...event, allowable: allowableEntry(event) };
}
