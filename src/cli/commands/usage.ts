import { usageSince } from '../../supervision/usage.ts';
import { currentCaller } from '../caller.ts';
import { print, printJson, printTable } from '../output.ts';

export function usage({ since, json }: { since?: number; json?: boolean }): void {
  const rows = usageSince(currentCaller().paths, new Date(Date.now() - (since ?? 0)));
  if (json) return printJson(rows);
  if (rows.length === 0) return print(`No tokens have been counted ${since ? 'in that time' : 'today (UTC)'}.`);
  printTable(
    ['SANDBOX', 'PROVIDER', 'MODEL', 'CALLS', 'INPUT', 'OUTPUT', 'CACHE READ', 'CACHE WRITE', 'TOTAL'],
    rows.map(({ sandbox, provider, model, calls, input, output, cacheRead, cacheWrite, total }) => {
      return [sandbox, provider, model, ...[calls, input, output, cacheRead, cacheWrite, total].map(String)];
    }),
  );
}
