// The generated parts of docs/reference/commands.md.
import type { Command, Option } from 'commander';
import { launchOptions, placeOptions } from '../../src/cli/grammar.ts';
import { createProgram } from '../../src/cli/program.ts';
import { AGENT_NAMES, COMMAND_NAMES, isAgentName } from '../../src/config/names.ts';
import { anchorOf, blocks, code, codes, fenced, table } from './markdown.ts';

/** Commands, options, files, wildcards and the shapes of JSON. */
const CODE_IN_HELP = new RegExp(
  String.raw`\blea (${COMMAND_NAMES.join('|')})( list)?\b|--[a-z][a-z-]*|\.?\w+\.yaml|'\*'|\*|\{.*\}|\w+_PORT:\w+`,
  'g',
);

export async function commandRegions(): Promise<Record<string, string>> {
  const program = await createProgram();
  const commands = childrenOf(program).filter((command) => !isAgentName(command.name()));
  const groups = [...new Set(commands.map((command) => command.helpGroup()))].map((group) => ({
    heading: group.replace(/:$/, ''),
    members: commands.filter((command) => command.helpGroup() === group),
  }));
  const link = (command: Command) => `[${code(command.name())}](#${anchorOf(pathOf(command))})`;
  return {
    index: table(
      ['To', 'Commands'],
      groups.map(({ heading, members }) => [`[${heading}](#${anchorOf(heading)})`, members.map(link).join(', ')]),
    ),
    agents: blocks(
      `\`AGENT\` is one of ${codes(AGENT_NAMES)}, or the name of one that you have added.`,
      examplesOf(program),
    ),
    'launch options': table(
      ['Option', 'Meaning'],
      launchOptions().map((option) => optionRow(program, option)),
    ),
    commands: blocks(...groups.flatMap(({ heading, members }) => [`## ${heading}`, ...members.flatMap(sectionsOf)])),
  };
}

/** A command's own section, and those of the commands below it. */
function sectionsOf(command: Command): string[] {
  const path = pathOf(command);
  const children = childrenOf(command);
  const [summary = '', ...details] = command.description().split('\n\n');
  const aliases = command.aliases().map((alias) => `Its other name is ${code(path.replace(/\S+$/, alias))}.`);
  const { own, shared } = splitOptions(command);
  const operands = command.registeredArguments.map((argument) => {
    if (!argument.description) throw new Error(`Describe <${argument.name()}> of ${path} in its \`operands\`.`);
    return [code(argument.name()), prose(command.createHelp().argumentDescription(argument))];
  });
  const usage = command.options.length > 0 ? command.usage() : command.usage().replace('[options]', '').trim();
  const section = blocks(
    `### ${path}`,
    [`${prose(summary)}.`, ...details.map(prose), ...aliases, ...shared].join(' '),
    `Usage: ${code(`${path} ${usage}`.trim())}`,
    table(
      [operands.length === 0 ? 'Option' : own.length === 0 ? 'Argument' : 'Argument or option', 'Meaning'],
      [...operands, ...own.map((option) => optionRow(command, option))],
    ),
    // Those of a group repeat its commands' own.
    children.length > 0 && operands.length + own.length === 0 ? '' : examplesOf(command),
  );
  return [section, ...children.flatMap(sectionsOf)];
}

/** The options that many commands share get a sentence, and no rows. */
function splitOptions({ options }: Command): { own: Option[]; shared: string[] } {
  const isIn = (list: readonly Option[]) => (option: Option) =>
    list.some(({ flags, description }) => flags === option.flags && description === option.description);
  const launch = launchOptions();
  const lacking = launch.filter((option) => !isIn(options)(option)).map(({ long }) => `${long}`);
  if (lacking.length < launch.length / 2) {
    const but = lacking.length > 0 ? `, but not ${codes(lacking)}` : '';
    return {
      own: options.filter((option) => !isIn(launch)(option)),
      shared: [`It takes the [launch options](#launch-options)${but}.`],
    };
  }
  const place = options.filter(isIn(placeOptions()));
  return {
    own: options.filter((option) => !place.includes(option)),
    shared: place.length > 0 ? [`It takes ${place.map(({ long }) => code(`${long}`)).join(' and ')}.`] : [],
  };
}

function optionRow(command: Command, option: Option): string[] {
  return [code(option.flags), prose(command.createHelp().optionDescription(option))];
}

/** In the help, two spaces set a remark off from its example. */
function examplesOf(command: Command): string {
  const printed: string[] = [];
  command.configureOutput({ writeOut: (text) => printed.push(text) }).outputHelp();
  const [, examples = ''] = printed.join('').split('\nExamples:\n');
  const lines = examples
    .trimEnd()
    .split('\n')
    .map((line) => line.trim().split(/ {2,}/));
  const width = Math.max(...lines.map(([line = '', remark]) => (remark ? line.length : 0)));
  return fenced(
    'sh',
    lines.map(([line = '', remark]) => (remark ? `${line.padEnd(width)}  # ${remark}` : line)),
  );
}

/** Help text as Markdown. */
function prose(text: string): string {
  const marked = text.replace(CODE_IN_HELP, code);
  return marked.charAt(0).toUpperCase() + marked.slice(1);
}

function childrenOf(command: Command): Command[] {
  const visible = command.createHelp().visibleCommands(command);
  return command.commands.filter((child) => visible.includes(child));
}

function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}
