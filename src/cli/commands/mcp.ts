import { type Command, Option } from 'commander';
import { allowServer, hostServer, listServers, type McpOptions, unhostServer } from '../../integrations/mcp/manage.ts';
import { plainLine, plainText } from '../../policy/text.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';

const NEXT_LAUNCH = "An agent's next launch has the change.";

export function register(program: Command): void {
  const here = () => new Option('--here', 'for this workspace only');
  const mcp = define(program, {
    usage: 'mcp',
    summary: 'make your MCP servers work, inside or on the host',
    examples: ['lea mcp list'],
  });
  define(mcp, {
    usage: 'list',
    summary: 'list your MCP servers, with where each runs and what it lacks',
    options: [jsonOption('a list of {name, agent, runs, problem, fix, failure}'), ...placeOptions()],
    examples: ['lea mcp list'],
  }).action((_options, self) => list(optionsOf(self)));
  define(mcp, {
    usage: 'allow <server>',
    summary: 'give sandboxes the directories and toolchains that a server needs',
    operands: ["the server's name, as lea mcp list shows it"],
    options: [here(), ...placeOptions()],
    examples: ['lea mcp allow notes'],
  }).action((name, _options, self) => allow(name, optionsOf(self)));
  define(mcp, {
    usage: 'host <server>',
    summary: 'run a server on the host with its secrets, and give sandboxes its tools',
    operands: ["the server's name, as lea mcp list shows it"],
    options: [here(), new Option('--remove', 'run it inside again'), ...placeOptions()],
    examples: ['lea mcp host github', 'lea mcp host --remove github'],
  }).action((name, _options, self) => host(name, optionsOf(self)));
}

async function list(options: McpOptions & { json?: boolean }): Promise<void> {
  const servers = await listServers(currentCaller(), options);
  if (options.json) return printJson(servers);
  if (servers.length === 0) return print('Your settings for Claude Code and Codex define no MCP server.');
  printTable(
    ['SERVER', 'AGENT', 'RUNS', 'PROBLEM'],
    servers.map(({ name, agent, runs, problem, failure }) => [
      name,
      agent,
      runs,
      problem ? 'will not work' : failure ? 'failed' : '',
    ]),
  );
  for (const { name, agent, problem, fix, failure } of servers) {
    if (problem) print(`\n${plainText(`${name} (${agent}): ${problem}`)}${fix ? `\n  Run: ${plainText(fix)}` : ''}`);
    if (failure)
      print([`\n${name} last failed with:`, ...failure.trimEnd().split('\n').slice(-20).map(plainLine)].join('\n  '));
  }
}

async function allow(name: string, options: McpOptions): Promise<void> {
  const savings = await allowServer(currentCaller(), options, name);
  if (savings.length === 0) return print(`${plainText(name)} lacks nothing that lea can see.`);
  for (const { setting, entry } of savings) print(`Added ${plainText(entry)} to ${setting}, for ${scopeOf(options)}.`);
  print(NEXT_LAUNCH);
}

async function host(name: string, options: McpOptions & { remove?: boolean }): Promise<void> {
  if (options.remove) {
    await unhostServer(currentCaller(), options, name);
    return print(`${name} no longer runs on the host, for ${scopeOf(options)}. ${NEXT_LAUNCH}`);
  }
  await hostServer(currentCaller(), options, name);
  print(`${name} runs on the host, for ${scopeOf(options)}. ${NEXT_LAUNCH}`);
  print('Its tools act as you, outside the sandbox, and any program inside can call them.');
}

function scopeOf({ here }: McpOptions): string {
  return here ? 'this workspace' : 'every workspace';
}
