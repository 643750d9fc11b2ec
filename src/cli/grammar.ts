import { Argument, type Command, Option } from 'commander';
import { BACKEND_NAMES } from '../config/names.ts';

/** The exit codes that are lea's own. */
export const EXIT = { failure: 1, usage: 2, launchFailure: 125, refused: 126 } as const;

/** The options that choose a workspace and its settings. */
export function placeOptions(): Option[] {
  return [
    new Option('--workspace <dir>', 'the directory to work on (default: the enclosing workspace or git root)'),
    new Option('--config <file>', 'read this file in place of config.yaml'),
  ];
}

export function taskOption(description = 'act on this task, and not on the workspace itself'): Option {
  return new Option('--task <name>', description);
}

export function launchOptions(): Option[] {
  return [
    ...placeOptions(),
    taskOption('start or continue a task, on a private copy of the workspace'),
    new Option('--from <ref>', 'start the task from this commit, and not from your files as they are'),
    new Option(
      '--backend <name>',
      `what builds the sandbox: auto, ${BACKEND_NAMES.slice(0, -1).join(', ')} or ${BACKEND_NAMES.at(-1)}`,
    ),
    new Option('--runtime <name>', 'a Docker runtime with a kernel of its own, such as runsc, or a RuntimeClass'),
    new Option('--allow <host>', 'also allow this host or preset, for this sandbox (repeatable)').argParser(collect),
    new Option('--model-only', 'allow no host: only model calls that lea adds a key to get out'),
    new Option('--ask', 'hold a connection to an unlisted host until you approve it'),
    new Option('--provider <name>', 'who serves the model: anthropic, openai, openrouter, ...'),
    new Option('--base-url <url>', "the provider's address"),
    new Option('--model <name>', "the agent's model"),
    new Option('--effort <level>', 'how hard the model thinks').argParser((level) => level.toLowerCase()),
    new Option('--env <name[=value]>', 'pass in or set an environment variable (repeatable)').argParser(collect),
    new Option('--mount <path[:ro|:rw]>', 'also show this directory, read-only unless :rw (repeatable)').argParser(
      collect,
    ),
    new Option('--publish <port[:port]>', "bring a port to the host's loopback for this run (repeatable)").argParser(
      collect,
    ),
    new Option('--detach', 'leave the run going without this terminal, and print its id'),
    new Option('--snapshot', 'take a snapshot first, for lea diff and lea undo (default for agents)'),
    new Option('--no-snapshot', 'start an agent without a snapshot'),
    new Option('--autonomy <level>', 'what the agent may do unasked: full, supervised or read-only'),
    new Option('--shell-path <path>', 'the shell inside the sandbox'),
    new Option('-q, --quiet', 'print only warnings and errors'),
  ];
}

/** An argument that is one of some words, in any letter case. */
export function choiceArgument(name: string, description: string, words: string[]): Argument {
  const argument = new Argument(name, description).choices(words);
  const { parseArg } = argument;
  return argument.argParser((word, previous) => parseArg?.(word.toLowerCase(), previous));
}

export function jsonOption(shape?: string): Option {
  return new Option('--json', shape ? `print JSON: ${shape}` : 'print JSON');
}

/** What `--help` says of a command. `npm run docs` writes the reference from the same. */
export interface Definition {
  /** The name and arguments, as commander reads them. */
  usage: string;
  summary: string;
  /** Sentences for the command's own help, which a list of commands leaves out. */
  details?: string;
  /** What each argument of `usage` is, in their order. */
  operands?: string[];
  options?: Option[];
  examples: string[];
}

export function define(parent: Command, definition: Definition): Command {
  const { usage, summary, details, operands = [], options = [], examples } = definition;
  const command = parent
    .command(usage)
    .summary(summary)
    .description(details ? `${summary}\n\n${details}` : summary);
  for (const [at, argument] of command.registeredArguments.entries()) argument.description = operands[at] ?? '';
  for (const option of options) command.addOption(option);
  return withExamples(command, examples);
}

export function withExamples(command: Command, examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}

/** A command's options, with those given before its name. */
export function optionsOf<T>(command: Command): T {
  const options = command.parent ? optionsOf<Record<string, unknown>>(command.parent) : {};
  for (const [name, value] of Object.entries(command.opts())) {
    options[name] = Array.isArray(value) ? [options[name] ?? [], value].flat() : value;
  }
  return options as T;
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
