import { loadSettings } from '../config/load.ts';
import type { Paths } from '../config/paths.ts';
import { sum, totalOf } from '../policy/api/tokens.ts';
import { readPolicy } from '../protocol/policy.ts';
import { readUsage, type UsageRow, usageDays, utcDay } from '../protocol/usage.ts';
import { allSandboxFiles, knownSandboxes } from '../sandbox/record.ts';

export interface Usage extends UsageRow {
  sandbox: string;
  total: number;
}

/** Tokens by sandbox, provider and model, from the UTC day of `since` on. */
export function usageSince(paths: Paths, since: Date): Usage[] {
  return allSandboxFiles(paths).flatMap(({ id, log }) => {
    const totals = new Map<string, UsageRow>();
    for (const row of usageDays(log).flatMap((day) => (day >= utcDay(since) ? readUsage(log, day) : []))) {
      const key = `${row.provider} ${row.model}`;
      const earlier = totals.get(key);
      totals.set(key, earlier ? { ...row, calls: earlier.calls + row.calls, ...sum(earlier, row) } : row);
    }
    return [...totals.values()]
      .map((row) => ({ sandbox: id, ...row, total: totalOf(row) }))
      .sort((a, b) => b.total - a.total);
  });
}

/** All that a sandbox's proxy has ever counted. */
export function tokensOf({ log }: { log: string }): number {
  return usageDays(log).reduce((all, day) => readUsage(log, day).reduce((sum, row) => sum + totalOf(row), all), 0);
}

export interface DailyUsage {
  sandbox: string;
  /** `budget.tokensPerDay`, as its proxy enforces it or its next launch would. */
  budget: number | null;
  /** Every UTC day up to today, the oldest first. */
  days: { day: string; tokens: number }[];
}

const DAY_MS = 86_400_000;

export function dailyUsage(paths: Paths, count: number, now: number): DailyUsage[] {
  const days = Array.from({ length: count }, (_, at) => utcDay(new Date(now - (count - 1 - at) * DAY_MS)));
  return knownSandboxes(paths).map(({ files, record }) => ({
    sandbox: files.id,
    budget: (readPolicy(files)?.policy ?? loadSettings(paths, record.overrides, record.place).settings.budget)
      .tokensPerDay,
    days: days.map((day) => ({ day, tokens: readUsage(files.log, day).reduce((all, row) => all + totalOf(row), 0) })),
  }));
}
