import { isatty } from 'node:tty';
import { type Command, CommanderError, Option } from 'commander';
import { version } from '../../package.json';
import { AGENT_NAMES } from '../config/names.ts';
import { LeaError, PolicyRefusal } from '../errors.ts';
import type { Program } from '../sandbox/program.ts';
import { addApprovals } from './approval-grammar.ts';
import { addAudit } from './audit-grammar.ts';
import { addEgress } from './egress-grammar.ts';
import { addEstop } from './estop-grammar.ts';
import { addGitHub } from './github-grammar.ts';
import {
  choiceArgument,
  define,
  EXIT,
  jsonOption,
  launchOptions,
  optionsOf,
  placeOptions,
  withExamples,
} from './grammar.ts';
import { HintingCommand } from './hints.ts';
import { addInit } from './init-grammar.ts';
import { addKeys } from './key-grammar.ts';
import { addKube } from './kube-grammar.ts';
import { printError } from './output.ts';
import { addSnapshots } from './snapshot-grammar.ts';
import { addViews } from './view-grammar.ts';

const START = 'Start:';

/** The commands, under the headings of `lea --help`. */
const GROUPS = {
  [START]: [addRuns],
  'Review changes:': [addSnapshots],
  'Grant access:': [addEgress, addKeys, addGitHub, addKube],
  'Supervise:': [addViews, addApprovals, addAudit, addEstop],
  'Manage sandboxes:': [addUpkeep],
  'Set up:': [addInit, addChecks, addConfig, addCompletion],
};

/** Each command's code loads only when it is called, so that `--help` and a warm run stay quick. */
export function createProgram(): Command {
  const program = new HintingCommand('lea')
    .description('Run a coding agent with its permission prompts off, in a sandbox that never holds your keys.')
    .usage('[options] [command]')
    .version(version)
    .enablePositionalOptions()
    .configureHelp({ subcommandTerm })
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'lea:')) })
    .exitOverride();
  for (const option of launchOptions()) program.addOption(option);
  withExamples(program, [
    'lea                     start the configured agent in this project',
    'lea claude -p "fix it"  what follows the name goes to the agent',
    'lea run npm test        run one command in the sandbox',
    'lea egress allow HOST   when a host is refused',
    'lea diff                see what the agent changed',
  ]);
  for (const [heading, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  program.hook('preAction', refuseInside);
  addRiskReports(program);
  // Last, since commands inherit this from their parent when they are made.
  return program.helpCommand(true).allowExcessArguments();
}

/** Without the `[options]` that nearly every command has, which would crowd out the summaries. */
function subcommandTerm(command: Command): string {
  const operands = command.registeredArguments.map((argument) => {
    const name = argument.name() + (argument.variadic ? '...' : '');
    return argument.required ? `<${name}>` : `[${name}]`;
  });
  return [command.name(), ...operands].join(' ');
}

function addRuns(program: Command): void {
  program.action(() => {
    // With an action of its own, the program would otherwise take a misspelt command for an argument.
    if (program.args.length > 0) (program as Command & { unknownCommand(): never }).unknownCommand();
    return start(program, { kind: 'agent', args: [] });
  });

  for (const name of AGENT_NAMES) {
    const agent = program.command(name).description(`start ${name}; what follows goes to it`);
    // Nothing after an agent's name is parsed, not even `--`.
    agent.helpOption(false).parseOptions = (args) => ({ operands: args, unknown: [] });
    withExamples(agent, [`lea ${name} --help  its own options`, `lea --ask ${name}   lea's options go first`]);
    agent.argument('[args...]').action((args: string[]) => start(program, { kind: 'agent', name, args }));
  }
  define(program, {
    usage: 'run <command...>',
    summary: 'run a command in the sandbox',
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

function addUpkeep(program: Command): void {
  define(program, {
    usage: 'ls',
    summary: 'list sandboxes',
    options: [jsonOption()],
    examples: ['lea ls', 'lea ls --json'],
  }).action(async (options) => (await import('./commands/ls.ts')).ls(options));
  define(program, {
    usage: 'stop [sandbox]',
    summary: "stop this workspace's sandbox and its runs",
    options: [new Option('--all', 'stop every sandbox'), ...placeOptions()],
    examples: ['lea stop', 'lea stop --all'],
  }).action(async (id, _options, self) => (await import('./commands/stop.ts')).stop(id, optionsOf(self)));
  define(program, {
    usage: 'rm [sandbox]',
    summary: 'stop a sandbox and forget its workspace',
    options: [new Option('--purge', 'also delete its home, its snapshots and its log'), ...placeOptions()],
    examples: ['lea rm', 'lea rm --purge shop-1a2b3c4d5e'],
  }).action(async (id, _options, self) => (await import('./commands/stop.ts')).rm(id, optionsOf(self)));
  define(program, {
    usage: 'forward <port[:port]...>',
    summary: "bring ports of the running sandbox to the host's loopback",
    options: placeOptions(),
    examples: ['lea forward 5173', 'lea forward 8080:3000  port 3000 inside, at localhost:8080'],
  }).action(async (ports, _options, self) => (await import('./commands/forward.ts')).forward(ports, optionsOf(self)));
}

function addChecks(program: Command): void {
  define(program, {
    usage: 'doctor',
    summary: 'check the host, the settings and every running sandbox',
    options: [
      new Option('--prove', "try lea's promises from inside a throwaway sandbox"),
      jsonOption(),
      ...launchOptions(),
    ],
    examples: ['lea doctor', 'lea doctor --prove'],
  }).action(async (_options, self) => (await import('./commands/doctor.ts')).doctor(optionsOf(self)));
  define(program, {
    usage: 'build',
    summary: 'build the images and install the configured agent',
    options: launchOptions(),
    examples: ['lea build'],
  }).action(async (_options, self) => (await import('./commands/build.ts')).build(optionsOf(self)));
}

function addConfig(program: Command): void {
  const config = define(program, {
    usage: 'config',
    summary: 'show and check the settings',
    examples: ['lea config show'],
  });
  const load = () => import('./commands/config.ts');
  define(config, {
    usage: 'show',
    summary: 'show every setting and where it came from',
    options: [jsonOption(), ...launchOptions()],
    examples: ['lea config show', 'lea config show --workspace ~/code/shop --json'],
  }).action(async (_options, self) => (await load()).show(optionsOf(self)));
  define(config, {
    usage: 'path',
    summary: 'print the path of config.yaml',
    options: [jsonOption(), ...placeOptions()],
    examples: ['lea config path', 'lea config path --json  also lea.conf and the state directory'],
  }).action(async (_options, self) => (await load()).path(optionsOf(self)));
  define(config, {
    usage: 'edit',
    summary: 'open config.yaml in your editor, then check it',
    examples: ['lea config edit', "EDITOR='code -w' lea config edit"],
  }).action(async (_options, self) => (await load()).edit(optionsOf(self)));
  define(config, {
    usage: 'check',
    summary: 'check the settings without starting anything',
    options: launchOptions(),
    examples: ['lea config check', 'lea config check --config ci.yaml'],
  }).action(async (_options, self) => (await load()).check(optionsOf(self)));
}

function addCompletion(program: Command): void {
  const load = () => import('./commands/completion.ts');
  define(program, {
    usage: 'completion',
    summary: 'print the script that completes lea in a shell',
    examples: [
      'eval "$(lea completion bash)"  in ~/.bashrc',
      'eval "$(lea completion zsh)"   in ~/.zshrc, after compinit',
      'lea completion fish | source   in ~/.config/fish/config.fish',
    ],
  })
    .addArgument(choiceArgument('<shell>', 'the shell', ['bash', 'zsh', 'fish']))
    .action(async (shell) => (await load()).script(shell));

  const complete = program.command('__complete [words...]', { hidden: true });
  complete.parseOptions = (args) => ({ operands: args, unknown: [] });
  complete.action(async (words: string[]) => (await load()).complete(program, words));
}

/**
 * A sandbox that shows the host's programs shows lea too. There `lea egress allow` and `lea estop` would change files in
 * the sandbox's home, and report success. This is no guard: the host's settings are out of reach either way.
 */
function refuseInside(program: Command, command: Command): void {
  const { LEA_SANDBOX, LEA_HOME } = process.env;
  const isLaunch = command === program || command.helpGroup() === START;
  if (!LEA_SANDBOX || LEA_HOME || isLaunch || isUnattended(command)) return;
  throw new LeaError(
    `This is inside the sandbox ${LEA_SANDBOX}, from which lea's settings and sandboxes cannot be reached.`,
    'Run this command on the host, in another terminal.',
  );
}

/** Whether a shell or lea itself calls it, with nobody to read what it says. */
function isUnattended(command: Command): boolean {
  return /^(__|completion$)/.test(command.name());
}

function addRiskReports(program: Command): void {
  const load = () => import('./commands/risks.ts');
  program.hook('preAction', async (_program, command) => {
    if (!isUnattended(command) && command.parent?.name() !== 'config') await (await load()).reportEarlier();
  });
  program
    .command('__check-risks <paths> <sandbox> <run>', { hidden: true })
    .action(async (paths, id, run) => (await load()).finishCheck(paths, id, run));
}

/** A run's exit code is its command's, so lea's own failures have one that commands do not use. */
async function start(command: Command, what: Program): Promise<void> {
  try {
    if (isatty(0)) await (await import('./commands/github-origin.ts')).askAboutOrigin(optionsOf(command));
    process.exitCode = await (await import('./commands/run.ts')).run(optionsOf(command), what);
  } catch (error) {
    printError(error);
    process.exitCode = error instanceof PolicyRefusal ? EXIT.refused : EXIT.launchFailure;
  }
}

function asLaunchFailure(error: CommanderError): never {
  throw new CommanderError(error.exitCode && EXIT.launchFailure, error.code, error.message);
}
