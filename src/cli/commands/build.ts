import type { Command } from 'commander';
import { withErrand } from '../../monitor/errand.ts';
import { buildAhead } from '../../sandbox/build.ts';
import { currentCaller } from '../caller.ts';
import type { LaunchOptions } from '../foreground.ts';
import { define, launchOptions, optionsOf } from '../grammar.ts';
import { print } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'build',
    summary: 'build the images, and fetch the agent and declared versions',
    details:
      'A first launch does the same when it has to. For a cluster, only this command builds and pushes the images.',
    options: launchOptions(),
    examples: ['lea build'],
  }).action((_options, self) => build(optionsOf(self)));
}

async function build(options: LaunchOptions): Promise<void> {
  const { backend, agent } = await buildAhead(currentCaller(options), options, withErrand);
  print(`Ready to run ${agent} on ${backend}.`);
}
