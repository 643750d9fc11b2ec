import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { exitOf, MISSING_OUTPUT, outputOf } from '../../monitor/detached.ts';
import { reportEarlier, reportSoFar } from '../../supervision/runs/notices.ts';
import { currentCaller } from '../caller.ts';
import { chooseRun } from '../choose-run.ts';
import { define, optionsOf, taskOption } from '../grammar.ts';
import { hasColour } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'logs [run]',
    summary: "print a detached run's output",
    operands: ["a run's id from lea ps, or the start of it (default: this workspace's newest detached run)"],
    options: [new Option('-f, --follow', 'go on until the run exits'), taskOption()],
    examples: ["lea logs         this workspace's newest detached run", 'lea logs -f 3f9a', 'lea logs --task login'],
  }).action((id, _options, self) => logs(id, optionsOf(self)));
}

async function logs(
  id: string | undefined,
  { follow = false, task }: { follow?: boolean; task?: string },
): Promise<void> {
  const caller = currentCaller();
  const run = chooseRun(caller, { id, task, suits: ({ detached }) => detached, none: 'No run has been detached' });
  const formOf = (stream: NodeJS.WriteStream) => (stream.isTTY ? { colour: hasColour(stream) } : undefined);
  const readerGone = new AbortController();
  process.stdout.once('error', () => readerGone.abort());
  const { signal } = readerGone;
  const asText = { stdout: formOf(process.stdout), stderr: formOf(process.stderr) };
  // One who waits hears of what needs approval, and knows when the report on the run is ready.
  const ended = follow && run.detached ? exitOf(caller, run, 'wait', signal).catch(() => {}) : undefined;
  let isMidLine = false;
  for await (const part of outputOf(caller.paths, run, { follow, signal, asText })) {
    if (signal.aborted) return;
    if ('skipped' in part) {
      caller.report.warn(MISSING_OUTPUT);
      continue;
    }
    const sink = process[part.stream];
    if (part.stream === 'stdout' && part.bytes.length > 0) isMidLine = part.bytes.at(-1) !== 0x0a;
    if (!sink.write(part.bytes)) await once(sink, 'drain').catch(() => {});
  }
  // A sandbox's prompt must not pass for the start of the host's.
  if (isMidLine && process.stdout.isTTY) process.stdout.write('\n');
  if ((await ended) !== undefined) await reportEarlier(caller);
  else if (!follow) reportSoFar(caller, run);
}
