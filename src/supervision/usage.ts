import { loadSettings } from '../config/load.ts';
import type { Paths } from '../config/paths.ts';
import { LeaError, messageOf } from '../errors.ts';
import { sum, totalOf } from '../policy/api/tokens.ts';
import { readPolicy } from '../protocol/policy.ts';
import { runsIn } from '../protocol/proxy.ts';
import { readDay, readUsage, type UsageRow, usageDays, utcDay } from '../protocol/usage.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';
import { allSandboxFiles, readRecord } from '../sandbox/record.ts';
import { isStarted, readState } from '../sandbox/state.ts';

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
  /** Every UTC day up to today, the oldest first. Today's budget is the one that the next call meets. */
  days: { day: string; tokens: number; budget: number | null }[];
  /** `budget.tokensPerDay` as the settings have it, which a sandbox with runs may not have taken up. */
  setting: number | null;
}

export interface UsageProblem {
  sandbox: string;
  cause: string;
  fix: string;
}

const DAY_MS = 86_400_000;

/** Of removed sandboxes too. */
export function dailyUsage(paths: Paths, count: number, now: number): (DailyUsage | UsageProblem)[] {
  const days = Array.from({ length: count }, (_, at) => utcDay(new Date(now - (count - 1 - at) * DAY_MS)));
  return allSandboxFiles(paths).map((files) => {
    try {
      return usageOn(paths, files, days);
    } catch (error) {
      return { sandbox: files.id, cause: messageOf(error), fix: error instanceof LeaError ? error.fix : '' };
    }
  });
}

function usageOn(paths: Paths, files: SandboxFiles, wanted: string[]): DailyUsage {
  const record = readRecord(files);
  const setting = record ? loadSettings(paths, record.overrides, record.place).settings.budget.tokensPerDay : null;
  const enforced = isStarted(files) && runsIn(readState(files)).length > 0 ? readPolicy(files)?.policy : undefined;
  const days = wanted.map((day) => {
    const { rows = [], budget = null } = readDay(files.log, day) ?? {};
    const tokens = rows.reduce((all, row) => all + totalOf(row), 0);
    if (!record || day !== wanted.at(-1)) return { day, tokens, budget };
    return { day, tokens, budget: enforced ? enforced.tokensPerDay : setting };
  });
  return { sandbox: files.id, days, setting: record ? setting : (days.at(-1)?.budget ?? null) };
}
