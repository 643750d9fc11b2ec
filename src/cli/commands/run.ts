import { type Command, CommanderError } from 'commander';
import { AGENT_NAMES } from '../../config/names.ts';
import { PolicyRefusal } from '../../errors.ts';
import type { Program } from '../../sandbox/program.ts';
import { run } from '../foreground.ts';
import { define, EXIT, launchOptions, optionsOf, withExamples } from '../grammar.ts';
import { printError } from '../output.ts';

// Every launch loads this file and its imports, so they must stay light.

export function register(program: Command, addedAgents: string[] = []): void {
  program.action(() => {
    // With an action of its own, the program would otherwise take a misspelt command for an argument.
    if (program.args.length > 0) (program as Command & { unknownCommand(): never }).unknownCommand();
    return start(program, { kind: 'agent', args: [] });
  });

  for (const name of [...AGENT_NAMES, ...addedAgents]) {
    const agent = program.command(name).description(`start ${name}; what follows goes to it`);
    // Nothing after an agent's name is parsed, not even `--`.
    agent.helpOption(false).parseOptions = (args) => ({ operands: args, unknown: [] });
    withExamples(agent, [`lea ${name} --help  its own options`, `lea --ask ${name}   lea's options go first`]);
    agent.argument('[args...]').action((args: string[]) => start(program, { kind: 'agent', name, args }));
  }
  define(program, {
    usage: 'run <command...>',
    summary: 'run a command in the sandbox',
    operands: ["a program and its arguments; lea's options go before it"],
    options: launchOptions(),
    examples: ['lea run npm test', 'lea run --workspace ~/code/shop -- curl -sS https://github.com'],
  })
    .passThroughOptions()
    .exitOverride(asLaunchFailure)
    .action((command: string[], _options, self) => start(self, { kind: 'command', command }));
  define(program, {
    usage: 'shell',
    summary: 'open a shell in the sandbox',
    options: launchOptions(),
    examples: ['lea shell'],
  })
    .exitOverride(asLaunchFailure)
    .action((_options, self) => start(self, { kind: 'shell' }));
}

/** A run's exit code is its command's, so lea's own failures have one that commands do not use. */
async function start(command: Command, what: Program): Promise<void> {
  try {
    process.exitCode = await run(optionsOf(command), what);
  } catch (error) {
    printError(error);
    process.exitCode = error instanceof PolicyRefusal ? EXIT.refused : EXIT.launchFailure;
  }
}

function asLaunchFailure(error: CommanderError): never {
  throw new CommanderError(error.exitCode && EXIT.launchFailure, error.code, error.message);
}
