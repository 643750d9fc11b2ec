import { type Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { AGENT_NAMES } from '../config/names.ts';
import { LeaError } from '../errors.ts';
import { EXIT, launchOptions, withExamples } from './grammar.ts';
import { HintingCommand } from './hints.ts';
import { printError } from './output.ts';

/** The commands that start a run. `lea` alone is one of them. */
export const LAUNCH_COMMANDS: readonly string[] = ['lea', ...AGENT_NAMES, 'run', 'shell'];

/** `lea` and its own options, with no commands yet. */
export function createRoot(): Command {
  const program = new HintingCommand('lea')
    .description('Run a coding agent with its permission prompts off, in a sandbox that never holds your keys.')
    .usage('[options] [command]')
    .version(version)
    .enablePositionalOptions()
    .configureHelp({ subcommandTerm })
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'lea:')) })
    .exitOverride();
  for (const option of launchOptions()) program.addOption(option);
  return withExamples(program, [
    'lea                     start the configured agent in this project',
    'lea claude -p "fix it"  what follows the name goes to the agent',
    'lea run npm test        run one command in the sandbox',
    'lea --detach claude     walk away; lea attach comes back',
    'lea --task fix claude   work on a copy; lea apply fix takes it',
    'lea egress allow HOST   when a host is refused',
    'lea diff                see what the agent changed',
  ]);
}

/** The name of the command that `args` call, `lea` if they name none, or undefined after an option that is not lea's. */
export function commandIn(root: Command, args: string[]): string | undefined {
  const [word, ...rest] = args;
  if (word === undefined) return root.name();
  // As a word, the program's own name is no command.
  if (!word.startsWith('-')) return word === root.name() ? undefined : word;
  const [flag, value] = word.split('=');
  const option = root.options.find(({ long, short }) => flag === long || flag === short);
  return option && commandIn(root, option.required && value === undefined ? rest.slice(1) : rest);
}

/** Runs the command of this process's arguments, and sets the exit code. */
export async function execute(program: Command): Promise<void> {
  // A reader that stops early, as `head` does, is no failure.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  await program.parseAsync();
}

export function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    // It has printed its own message. It exits with 1 for wrong usage, where lea exits with 2.
    process.exitCode = error.exitCode === 1 ? EXIT.usage : error.exitCode;
  } else {
    printError(error);
    process.exitCode = error instanceof LeaError ? EXIT[error.kind] : EXIT.failure;
  }
}

/** Without the `[options]` that nearly every command has, which would crowd out the summaries. */
function subcommandTerm(command: Command): string {
  const operands = command.registeredArguments.map((argument) => {
    const name = argument.name() + (argument.variadic ? '...' : '');
    return argument.required ? `<${name}>` : `[${name}]`;
  });
  return [command.name(), ...operands].join(' ');
}
