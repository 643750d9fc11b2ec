import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { outputOf } from '../../monitor/detached.ts';
import { currentCaller } from '../caller.ts';
import { chooseRun } from '../choose-run.ts';
import { define } from '../grammar.ts';
import { hasColour } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'logs [run]',
    summary: "print a detached run's output",
    options: [new Option('-f, --follow', 'go on until the run exits')],
    examples: ["lea logs         this workspace's newest detached run", 'lea logs -f 3f9a'],
  }).action(logs);
}

async function logs(id: string | undefined, { follow = false }: { follow?: boolean }): Promise<void> {
  const caller = currentCaller();
  const run = chooseRun(caller, id, ({ detached }) => detached, 'No run has been detached.');
  const formOf = (stream: NodeJS.WriteStream) => (stream.isTTY ? { colour: hasColour(stream) } : undefined);
  const readerGone = new AbortController();
  process.stdout.once('error', () => readerGone.abort());
  const { signal } = readerGone;
  const asText = { stdout: formOf(process.stdout), stderr: formOf(process.stderr) };
  for await (const part of outputOf(caller.paths, run, { follow, signal, asText })) {
    if (signal.aborted) return;
    if ('skipped' in part)
      caller.report.warn('some output is missing here: it was too old to keep, or the disk was full');
    else if (!process[part.stream].write(part.bytes)) await once(process[part.stream], 'drain').catch(() => {});
  }
}
