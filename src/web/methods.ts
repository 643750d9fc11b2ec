import * as z from 'zod';
import { breadthWarning } from '../config/breadth.ts';
import { diagnose } from '../doctor/doctor.ts';
import { LeaError } from '../errors.ts';
import type { LogEvent } from '../protocol/events.ts';
import { recordOf } from '../sandbox/record.ts';
import type { Straggler } from '../sandbox/refresh.ts';
import type { Caller } from '../sandbox/target.ts';
import { answerApproval } from '../supervision/approvals/answer.ts';
import { newestEvents } from '../supervision/audit/read.ts';
import { allowableEntry, allowRefused } from '../supervision/egress/allow-refused.ts';
import { engage, resume } from '../supervision/estop/estop.ts';
import { parseChoice, parseStop } from '../supervision/estop/parse.ts';
import type { Overseer } from '../supervision/overview.ts';
import { hasRunSnapshot, reviewWorkspace } from '../supervision/undo/undo.ts';
import { dailyUsage } from '../supervision/usage.ts';
import { joinRenames } from '../workspace/snapshots/changes.ts';
import type { Methods, ShownEvent } from './api.ts';

const MOST = { changes: 500, patchCharacters: 2_000_000 };

const text = z.string().max(300);
const maybe = text.optional();
const cursor = z.record(text, z.object({ segment: z.int().nonnegative(), offset: z.int().nonnegative() }));
const filter = z.object({ text: maybe, type: maybe, result: maybe, sandbox: maybe });

export type Handlers = { [Name in keyof Methods]: (body: unknown) => Promise<ReturnType<Methods[Name]>> };

/** All that the page can do. Each calls what the command of that name calls. */
export function createMethods(caller: Caller, overseer: Overseer): Handlers {
  const { paths } = caller;
  return {
    overview: method({}, () => overseer.look()),
    events: method({ filter, limit: z.int().min(1).max(500), before: cursor.optional() }, (asked) => {
      const { events, older } = newestEvents(paths, asked.filter, asked.limit, asked.before);
      return { events: events.map(shown), older };
    }),
    usage: method({ days: z.int().min(1).max(90) }, ({ days }) => dailyUsage(paths, days, Date.now())),
    diff: method({ sandbox: text }, ({ sandbox }) => diffOf(caller, sandbox)),
    doctor: method({}, () => diagnose(caller, {})),
    allow: method({ sandbox: text, entry: text }, ({ sandbox, entry }) => allowRefused(caller, sandbox, entry)),
    answer: method(
      { id: z.string().length(8), reply: z.enum(['approve', 'always', 'reject']) },
      async ({ id, reply }) => {
        const { kind, subject } = await answerApproval(caller, id, reply);
        const warning = kind === 'host' && reply !== 'reject' ? breadthWarning(subject) : undefined;
        return { warnings: warning ? [warning] : [] };
      },
    ),
    estop: method({ level: text, name: maybe }, async ({ level, name }) =>
      confirmed(await engage(caller, parseStop(level, name))),
    ),
    resume: method({ level: maybe, name: maybe, code: maybe }, async ({ level, name, code }) =>
      confirmed(await resume(caller, parseChoice(level, name), async () => code || undefined)),
    ),
  };
}

export function shown(event: LogEvent): ShownEvent {
  return { ...event, allowable: allowableEntry(event) };
}

function method<Shape extends z.ZodRawShape, Result>(
  shape: Shape,
  perform: (parameters: z.infer<z.ZodObject<Shape>>) => Result | Promise<Result>,
): (body: unknown) => Promise<Result> {
  return async (body) => {
    const { data, error } = z.object(shape).safeParse(body);
    if (error) throw new LeaError(z.prettifyError(error), 'Reload the page.', 'usage');
    return perform(data);
  };
}

async function diffOf({ paths }: Caller, sandbox: string): Promise<ReturnType<Methods['diff']>> {
  const { files, record } = recordOf(paths, sandbox);
  const target = { files, place: record.place, overrides: record.overrides };
  if (!hasRunSnapshot(target)) return null;
  const review = await reviewWorkspace(target, { patch: true });
  let room = MOST.patchCharacters;
  const all = joinRenames(review.changes);
  const changes = all.slice(0, MOST.changes).map((change) => {
    const size = change.patch?.length ?? 0;
    if (size > room) return { ...change, patch: 'Too much to show here. See: lea diff\n' };
    room -= size;
    return change;
  });
  return {
    ...review,
    changes,
    uncovered: review.uncovered.slice(0, MOST.changes),
    unwritable: review.unwritable.slice(0, MOST.changes),
    omitted: all.length - changes.length,
  };
}

function confirmed({ stragglers }: { stragglers: Straggler[] }): { warnings: string[] } {
  return { warnings: stragglers.map(({ id, reason }) => `Not confirmed by ${id}: ${reason}`) };
}
