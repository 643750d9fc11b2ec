import type { Command } from 'commander';
import { exitOf } from '../../monitor/detached.ts';
import { reportEarlier } from '../../supervision/runs/notices.ts';
import { findRun, listRuns } from '../../supervision/runs/records.ts';
import { currentCaller } from '../caller.ts';
import { define } from '../grammar.ts';
import { print } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'wait <runs...>',
    summary: 'wait for runs, and exit with the code of the first that failed',
    operands: ['ids from lea ps, or the start of each'],
    examples: ['lea wait 3f9a', 'lea wait "$(lea run --detach npm test)"'],
  }).action(wait);
  define(program, {
    usage: 'kill <run>',
    summary: 'end a run and all that it started',
    operands: ["a run's id from lea ps, or the start of it"],
    examples: ['lea kill 3f9a'],
  }).action(kill);
}

async function wait(ids: string[]): Promise<void> {
  const caller = currentCaller();
  const all = listRuns(caller.paths);
  const runs = ids.map((id) => findRun(all, id));
  const codes = await Promise.all(runs.map((run) => exitOf(caller, run, 'wait')));
  await reportEarlier(caller);
  process.exitCode = codes.find((code) => code !== 0) ?? 0;
}

async function kill(id: string): Promise<void> {
  const caller = currentCaller();
  const run = findRun(listRuns(caller.paths), id);
  const code = await exitOf(caller, run, 'kill');
  await reportEarlier(caller);
  print(run.state === 'exited' ? `${run.id} had exited already, with ${code}.` : `Ended ${run.program} (${run.id}).`);
}
