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
    details:
      'It covers every sandbox, and puts the newest first. In JSON the state is running, also while a run is queued, or exited.',
    options: [
      new Option('-a, --all', 'also detached runs that have exited'),
      jsonOption(
        'a list of {id, sandbox, workspace, task, program, state, queued, detached, hasTerminal, started, ended, exitCode}',
      ),
    ],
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
  const hasTasks = runs.some(({ task }) => task !== null);
  const ifTasks = (cell: string) => (hasTasks ? [cell] : []);
  printTable(
    ['RUN', 'PROGRAM', 'STATE', 'STARTED', ...ifTasks('TASK'), 'WORKSPACE'],
    runs.map(({ id, program, state, queued, detached, exitCode, started, task, workspace, sandbox }) => {
      const going = `${queued ? 'queued' : 'running'}${detached ? ', detached' : ''}`;
      const stands = state === 'exited' ? `exited (${exitCode ?? 'unknown'})` : going;
      return [id, program, stands, localTime(started), ...ifTasks(task ?? '-'), workspace ?? sandbox];
    }),
  );
  for (const run of runs) reportSoFar(caller, run);
}
