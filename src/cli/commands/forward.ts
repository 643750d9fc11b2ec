import type { Command } from 'commander';
import { LeaError } from '../../errors.ts';
import { connectPort } from '../../monitor/client.ts';
import { describePair, listenOnLoopback, readPortPairs } from '../../sandbox/ports.ts';
import { isStarted } from '../../sandbox/state.ts';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { splice } from '../../system/splice.ts';
import { currentCaller } from '../caller.ts';
import { define, optionsOf, placeOptions, taskOption } from '../grammar.ts';
import { print } from '../output.ts';

const REMINDER_MS = 10_000;

export function register(program: Command): void {
  define(program, {
    usage: 'forward <port[:port]...>',
    summary: "bring ports of the running sandbox to the host's loopback",
    details: 'The ports stay open until you press Ctrl-C.',
    operands: ['a port, or HOST_PORT:SANDBOX_PORT'],
    options: [...placeOptions(), taskOption()],
    examples: ['lea forward 5173', 'lea forward 8080:3000  port 3000 inside, at localhost:8080'],
  }).action((ports, _options, self) => forward(ports, optionsOf(self)));
}

/** Its listeners keep it running until it is interrupted, through any restart of the sandbox. */
async function forward(ports: string[], options: SandboxOptions): Promise<void> {
  const pairs = readPortPairs(ports);
  const caller = currentCaller();
  const { place, files } = findTarget(caller, options);
  if (!isStarted(files)) {
    const [flag, whose] = place.task === undefined ? ['', ''] : [`--task ${place.task} `, `the task ${place.task} of `];
    const fix = `Start its server first, or do both at once: lea run ${flag}--publish ${ports[0]} COMMAND`;
    throw new LeaError(`No sandbox is running for ${whose}${place.workspace}.`, fix);
  }

  let quietUntil = 0;
  await listenOnLoopback(pairs, files, async (client, { inside }) => {
    const server = await connectPort(files, inside, caller.report).catch(() => undefined);
    if (server) return splice(client, server);
    client.destroy();
    if (Date.now() < quietUntil) return;
    quietUntil = Date.now() + REMINDER_MS;
    caller.report.warn(
      isStarted(files) ? `nothing in the sandbox listens on port ${inside}` : 'the sandbox has stopped',
    );
  });
  for (const pair of pairs) print(describePair(pair));
  caller.report.note('press Ctrl-C to stop');
}
