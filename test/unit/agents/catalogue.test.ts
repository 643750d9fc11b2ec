import { expect, test } from 'vitest';
import type { AgentSituation } from '../../../src/agents/agent.ts';
import { AGENTS, findAgent } from '../../../src/agents/catalogue.ts';
import { summariseAgents } from '../../../src/agents/summary.ts';
import { AGENT_NAMES } from '../../../src/config/names.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { parseProjectFile } from '../../../src/config/project-file.ts';
import { WORKSPACE_DEFAULTS } from '../../../src/config/workspace.ts';
import { INSIDE, PLACEHOLDER_KEY } from '../../../src/policy/inside.ts';
import { Patterns } from '../../../src/policy/patterns.ts';
import { kindOf } from '../../../src/workspace/risks/kinds.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';
import { settingsFrom } from '../support/settings.ts';

const ROUTE = 'http://proxy.test/route';
const SITUATION: AgentSituation = {
  ...{ modules: '/modules', installed: '/nonexistent', arch: 'x64', directory: '/app', workspace: '/app', args: [] },
  ...{ model: undefined, effort: undefined, collector: undefined, modelOnly: false, autonomy: 'full' },
  api: { provider: 'openai', shape: 'chat', url: ROUTE },
};

const summaryOf = (yaml: string) => {
  const home = scratch({});
  return summariseAgents(findPaths({ HOME: home }, home), settingsFrom({ yaml }).settings);
};

/** The launch of an added agent whose package has these files. */
function launchAdded(bin: unknown, files: Record<string, string>, situation: Partial<AgentSituation> = {}) {
  const all = Object.entries({ 'package.json': JSON.stringify({ bin }), ...files });
  const installed = scratch(Object.fromEntries(all.map(([path, text]) => [`@a/tool/${path}`, text])));
  const { settings } = settingsFrom({ yaml: 'agents: { mine: { package: "@a/tool" } }' });
  return findAgent('mine', settings).launch({ ...SITUATION, installed, ...situation });
}

test.each(AGENT_NAMES)('what lea agents says of %s is what its launch has', (name) => {
  const agent = AGENTS[name];
  const api = { provider: agent.providers[0], shape: agent.shapes[0], url: ROUTE };
  const all = JSON.stringify([agent.launch({ ...SITUATION, api, model: 'm' }), agent.systemFiles('', 'full')]);

  expect(summaryOf('').find((each) => each.name === name)).toMatchObject({
    keysOutside: all.includes(ROUTE) && all.includes(PLACEHOLDER_KEY),
    hooks: all.includes(INSIDE.hook),
    mcp: all.includes(INSIDE.mcp),
    tested: true,
  });
});

test('only the pinned version counts as tested', () => {
  const listed = summaryOf('agents: { pi: { version: 9.0.0 }, qwen: { version: Latest }, mine: { package: a } }');

  expect(listed.filter(({ tested }) => !tested)).toMatchObject([
    { name: 'pi', version: '9.0.0', supervised: true },
    { name: 'qwen', version: null, followsLatest: true, hooks: true, supervised: false },
    { name: 'mine', version: null, followsLatest: true, added: true, hooks: false, mcp: false },
  ]);
});

test.each([
  ['agents: { ls: { package: a } }', 'agents.ls: lea ls is a command'],
  ['agents: { "../x": { package: a } }', "an agent's name is"],
  ['agents: { claud: { version: 1.0.0 } }', 'no such agent. Write claude'],
  ['agents: { claude: { package: a } }', 'agents.claude.package: lea comes with claude'],
  ['agents: { mine: { package: a, version: pinned } }', 'lea pins only its own'],
  ['agents: { mine: { package: a, keyVariable: A=B } }', 'expected the name of a variable'],
  ['agent: constructor', 'agent: expected one of claude, '],
  ...['a@1', 'github:a/b', 'a/b', '../a', 'a.tgz', '--global'].map((name) => [
    `agents: { mine: { package: "${name}" } }`,
    'expected the name of an npm package',
  ]),
])('%s is refused', (yaml, says) => {
  expect(complaint(() => settingsFrom({ yaml }))).toContain(says);
});

test('a project cannot add an agent', () => {
  const file = Buffer.from('agents: { mine: { package: a } }');
  expect(complaint(() => parseProjectFile(file))).toContain('a project cannot set agents.mine.package');
});

test.each([
  ['cli.js', [INSIDE.node, '/modules/@a/tool/cli.js']],
  [{ a: 'native', b: 'native' }, ['/modules/@a/tool/native']],
  [{ other: 'cli.js', tool: 'native' }, ['/modules/@a/tool/native']],
  [{ tool: 'cli.js', mine: '../../native' }, ['/modules/@a/tool/native']],
])('an added agent with the bin %j starts as %j', (bin, command) => {
  expect(launchAdded(bin, { 'cli.js': '#!/usr/bin/env node\n', native: '\x7fELF' })).toEqual({
    command,
    env: { OPENAI_BASE_URL: ROUTE, OPENAI_API_KEY: PLACEHOLDER_KEY },
    seeds: [],
  });
});

test.each([
  [undefined, {}, 'has no program'],
  [{ a: 'a', b: 'b' }, {}, 'has several programs: a, b'],
  ['made-by-a-script', {}, 'lea runs no install script'],
  ['a', { model: 'm' }, 'does not know how mine takes a model'],
])('an added agent with the bin %j and %j is refused', (bin, situation, says) => {
  expect(complaint(() => launchAdded(bin, { a: '', b: '' }, situation))).toContain(says);
});

test.each(['copilot', 'qwen'] as const)("%s needs a model with a key, by lea's option or its own", (name) => {
  expect(complaint(() => AGENTS[name].launch(SITUATION))).toContain('Name one with --model');
  expect(AGENTS[name].launch({ ...SITUATION, args: ['--model', 'm'] }).command.at(-1)).toBe('m');
});

test.each([
  ...['.github/hooks/a.json', '.github/copilot/settings.json', '.github/extensions/a/extension.mjs'],
  ...['.github/agents/a.md', '.github/mcp.json', '.github/lsp.json', '.qwen/settings.json', '.lsp.json'],
  ...['.pi/extensions/a.ts', '.agents/skills/a/SKILL.md', '.kilo/plugin/a.js', '.kilocode/mcp.json', 'kilo.jsonc'],
])('%s is held, and reported where it is not', (path) => {
  expect(new Patterns(WORKSPACE_DEFAULTS.hold).holderOf(`web/${path}`)).toBeDefined();
  expect(kindOf(`web/${path}`)).toBeDefined();
});

test.each(['.qwen/.env', '.qwen/oauth_creds.json', '.pi/agent/auth.json', '.copilot/mcp-oauth-config/a.json'])(
  '%s is hidden',
  (path) => {
    const hide = new Patterns(WORKSPACE_DEFAULTS.hide);
    expect(hide.coversFile(path) || hide.holderOf(path) !== undefined).toBe(true);
  },
);
