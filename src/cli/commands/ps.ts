import { type Command, Option } from 'commander';
import { reportSoFar } from '../../supervision/runs/notices.ts';
import { listRuns } from '../../supervision/runs/records.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption } from '../grammar.ts';
import { localTime, print, printJson, printTable } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'ps',
    summary: 'list runs',
    options: [new Option('-a, --all', 'also detached runs that have exited'), jsonOption()],
    examples: ['lea ps', 'lea ps --all --json'],
  }).action(ps);
}

function ps({ all, json }: { all?: boolean; json?: boolean }): void {
  const caller = currentCaller();
  const runs = listRuns(caller.paths).filter(({ state }) => all || state === 'running');
  if (json) return printJson(runs);
  if (runs.length === 0)
    return print(
      all
        ? 'No runs. Start one with: lea --detach claude'
        : 'Nothing is running. For runs that have exited, add --all.',
    );
  printTable(
    ['RUN', 'PROGRAM', 'STATE', 'STARTED', 'WORKSPACE'],
    runs.map(({ id, program, state, detached, exitCode, started, workspace, sandbox }) => {
      const stands =
        state === 'exited' ? `exited (${exitCode ?? 'unknown'})` : detached ? 'running, detached' : 'running';
      return [id, program, stands, localTime(started), workspace ?? sandbox];
    }),
  );
  for (const run of runs) reportSoFar(caller, run);
}
