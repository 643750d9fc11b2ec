import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { expect, test } from 'vitest';
import { createProgram } from '../../../src/cli/program.ts';
import { AGENT_NAMES, COMMAND_NAMES } from '../../../src/config/names.ts';

/** Every command that lea itself explains, as the words after `lea`. */
function commandsOf(command: Command, path: string[] = []): string[][] {
  const visible = command.createHelp().visibleCommands(command);
  const own = command.commands.filter((child) => visible.includes(child) && !AGENT_NAMES.includes(child.name()));
  return [path, ...own.flatMap((child) => commandsOf(child, [...path, child.name()]))];
}

async function printedBy(path: string[], flag: string): Promise<string> {
  const program = await createProgram([...path, flag]);
  const command = path.reduce((parent, name) => parent.commands.find((child) => child.name() === name), program);
  const printed: string[] = [];
  command.configureOutput({ writeOut: (text) => printed.push(text) });
  expect(() => program.parse([...path, flag], { from: 'user' })).toThrow(expect.objectContaining({ exitCode: 0 }));
  return printed.join('');
}

test.for(commandsOf(await createProgram()).map((path) => ({ path })))(
  'the help of $path has examples',
  async ({ path }) => {
    expect((await printedBy(path, '--help')).split('\nExamples:\n')[1]).toContain(['lea', ...path].join(' '));
  },
);

test("--version prints the package's version", async () => {
  const { version } = JSON.parse(readFileSync(new URL('../../../package.json', import.meta.url), 'utf8'));
  expect(await printedBy([], '--version')).toBe(`${version}\n`);
});

test('the main help puts every command under a heading of its kind', async () => {
  const help = await printedBy([], '--help');
  expect(help).not.toContain('Commands:');
  expect(help).toMatch(/\nStart:\n {2}claude \[args\.\.\.\] .*\nReview changes:\n.*\nSet up:\n.* {2}help \[command\]/s);
});

test.each(['--help', '-h', 'help'])('the built lea answers %s as its definitions do', async (word) => {
  const printed = execFileSync(process.execPath, ['dist/lea.cjs', word], { encoding: 'utf8', env: {} });
  expect(printed).toBe(await printedBy([], '--help'));
});

const names = (await createProgram()).commands.map((command) => command.name());

test("no agent can be added under a command's name", () => {
  expect(names.filter((name) => !name.startsWith('__') && ![...AGENT_NAMES, ...COMMAND_NAMES].includes(name))).toEqual(
    [],
  );
});

test.for(names.filter((name) => name !== '__complete'))('lea %s loads its own file and no other', async (name) => {
  const program = await createProgram(['--workspace', 'ls', '--model=x', '-q', name]);
  const loaded = program.commands.map((command) => command.name());
  expect(loaded).toContain(name);
  expect(loaded).not.toContain(name === 'ls' ? 'init' : 'ls');
});

test.for([['help', 'ls'], ['__complete', ''], ['lea'], ['sl'], ['--help', 'ls']])('lea %s loads all', async (args) => {
  expect((await createProgram(args)).commands.map((command) => command.name())).toEqual(names);
});
