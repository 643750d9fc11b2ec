import type { Command } from 'commander';
import { LeaError } from '../../errors.ts';
import { attach } from '../../monitor/client.ts';
import { DETACH_KEYS } from '../../policy/detach-key.ts';
import { sandboxFiles } from '../../sandbox/identity.ts';
import { reportSoFar } from '../../supervision/runs/notices.ts';
import { currentCaller } from '../caller.ts';
import { chooseRun } from '../choose-run.ts';
import { follow, ownStreams } from '../foreground.ts';
import { define, optionsOf, taskOption } from '../grammar.ts';
import { wantsTerminal } from '../terminal.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'attach [run]',
    summary: `put a run on this terminal; ${DETACH_KEYS} leaves it again`,
    details:
      "It needs a terminal, and a run that has not exited. It exits with the run's code, or with 0 once you detach.",
    operands: ["a run's id from lea ps, or the start of it (default: this workspace's newest run)"],
    options: [taskOption()],
    examples: ["lea attach       this workspace's newest run", 'lea attach 3f9a', 'lea attach --task login'],
  }).action((id, _options, self) => attachTo(id, optionsOf(self)));
}

async function attachTo(id: string | undefined, { task }: { task?: string }): Promise<void> {
  const caller = currentCaller();
  const run = chooseRun(caller, { id, task, suits: ({ state }) => state === 'running', none: 'Nothing is running' });
  const isOver = new LeaError(`The run ${run.id} has exited.`, `To see its output: lea logs ${run.id}`);
  if (run.state === 'exited') throw isOver;
  if (!wantsTerminal(true)) {
    const instead = run.detached ? `follow the output: lea logs -f ${run.id}` : `wait for the run: lea wait ${run.id}`;
    throw new LeaError('lea attach needs a terminal.', `Run it in the foreground of one, or ${instead}`);
  }
  reportSoFar(caller, run);
  const { streams, keyboard } = ownStreams(true);
  caller.report.note(`attaching to ${run.program} (${run.id}); ${run.hasTerminal ? DETACH_KEYS : 'Ctrl-C'} detaches`);
  if (run.queued) caller.report.note('it is queued, and shows once it starts; Ctrl-C stops waiting');
  const attached = await attach(sandboxFiles(caller.paths, run.sandbox), run.id, streams, caller.report, caller.env);
  if (!attached) throw isOver;
  // The run is not this process's to end.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, attached.detach);
  process.exitCode = await follow(caller, attached, attached.hasTerminal ? keyboard : undefined);
}
