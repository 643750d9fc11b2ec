import { join } from 'node:path';
import * as z from 'zod';
import { NO_TOKENS, sum } from '../policy/api/tokens.ts';
import { namesIn, readReplaceable, readStored, rewriteStored } from '../system/files.ts';

const rowSchema = z.object({
  provider: z.string(),
  model: z.string(),
  calls: z.number(),
  input: z.number(),
  output: z.number(),
  cacheRead: z.number(),
  cacheWrite: z.number(),
});
const daySchema = z.object({
  version: z.literal(1),
  rows: z.array(rowSchema),
  /** The budget under which the day's last call went out, if there was one. */
  budget: z.number().nullish(),
});

export type UsageRow = z.infer<typeof rowSchema>;

// The sandbox names the models, and must not be able to grow the file without end.
const MAX_ROWS = 200;

export function utcDay(time: Date): string {
  return time.toISOString().slice(0, 10);
}

export function usageDays(directory: string): string[] {
  const files = namesIn(directory);
  return files.flatMap((file) => /^usage-([\d-]{10})\.json$/.exec(file)?.[1] ?? []).sort();
}

/** One sandbox's tokens on one UTC day. */
export function readUsage(directory: string, day: string): UsageRow[] {
  return readDay(directory, day)?.rows ?? [];
}

export function readDay(directory: string, day: string): z.infer<typeof daySchema> | undefined {
  const path = dayPath(directory, day);
  const fix = "Delete it to start that day's count again.";
  return readReplaceable(path, daySchema) ?? readStored(path, daySchema, fix);
}

export function writeUsage(directory: string, day: string, rows: UsageRow[], budget: number | null): void {
  const stored: z.infer<typeof daySchema> = { version: 1, rows, budget };
  rewriteStored(dayPath(directory, day), stored);
}

/** Adds calls to the row of their provider and model. */
export function withCalls(rows: UsageRow[], added: UsageRow): UsageRow[] {
  const { provider } = added;
  const find = (model: string) => rows.find((row) => row.provider === provider && row.model === model);
  const short = added.model.slice(0, 100);
  const model = find(short) || rows.length < MAX_ROWS ? short : 'other';
  const row = find(model);
  return [
    ...rows.filter((other) => other !== row),
    { provider, model, calls: (row?.calls ?? 0) + added.calls, ...sum(row ?? NO_TOKENS, added) },
  ];
}

function dayPath(directory: string, day: string): string {
  return join(directory, `usage-${day}.json`);
}
