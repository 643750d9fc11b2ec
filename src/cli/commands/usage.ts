import { type Command, Option } from 'commander';
import { usageSince } from '../../supervision/usage.ts';
import { currentCaller } from '../caller.ts';
import { parseDuration } from '../duration.ts';
import { define, jsonOption } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'usage',
    summary: "show today's tokens by sandbox, provider and model",
    options: [
      new Option('--since <time>', 'count whole UTC days, back to this long ago, like 30d').argParser((text) =>
        parseDuration('--since', text),
      ),
      jsonOption('a list of {sandbox, provider, model, calls, input, output, cacheRead, cacheWrite, total}'),
    ],
    examples: ['lea usage', 'lea usage --since 30d --json'],
  }).action((options) => usage(options));
}

function usage({ since, json }: { since?: number; json?: boolean }): void {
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
