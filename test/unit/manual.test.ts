import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Command } from 'commander';
import { forEachChild, parse, type SyntaxNode } from 'unbash';
import { expect, test } from 'vitest';
import { agentRegions } from '../../scripts/docs/agents.ts';
import { commandRegions } from '../../scripts/docs/commands.ts';
import { anchorOf, withRegions } from '../../scripts/docs/markdown.ts';
import { settingRegions } from '../../scripts/docs/settings.ts';
import { createProgram } from '../../src/cli/program.ts';
import { PROVIDERS } from '../../src/config/providers.ts';

const root = join(import.meta.dirname, '../..');
const read = (path: string) => readFileSync(join(root, path), 'utf8');
const filesIn = (directory: string, pattern: RegExp) =>
  readdirSync(join(root, directory), { recursive: true, encoding: 'utf8' })
    .filter((name) => pattern.test(name))
    .map((name) => join(directory, name));
const docs = filesIn('docs', /\.md$/);

const proseOf = (page: string) => read(page).replace(/^ *```.*?^ *```/gms, '');
const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, first]) => first);
const linksOf = (page: string) => captures(proseOf(page), /\]\((?!https:)([^)]+)\)/g);
const anchorsOf = (page: string) => captures(proseOf(page), /^#+ (.*)/gm).map(anchorOf);

function leadsSomewhere(path: string, anchor: string | undefined): boolean {
  return existsSync(join(root, path)) && (!anchor || anchorsOf(path).includes(anchor));
}

// `npm run docs` is these, with --update.
test.for([
  { page: 'docs/reference/commands.md', regions: await commandRegions() },
  { page: 'docs/reference/settings.md', regions: settingRegions() },
  { page: 'docs/reference/support.md', regions: agentRegions() },
])('$page has what is generated from the code; if not, run npm run docs', async ({ page, regions }) => {
  await expect(withRegions(read(page), regions)).toMatchFileSnapshot(join(root, page));
});

test('every link leads to a file, and to a heading in it', () => {
  const broken = ['README.md', 'CHANGELOG.md', ...docs].flatMap((page) =>
    linksOf(page).flatMap((link) => {
      const [path, anchor] = link.split('#');
      return leadsSomewhere(path ? join(dirname(page), path) : page, anchor) ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test('no page has a heading twice, since a link leads only to the first', () => {
  const twice = docs.flatMap((page) =>
    anchorsOf(page).flatMap((anchor, at, all) => (all.indexOf(anchor) < at ? `${page}#${anchor}` : [])),
  );
  expect(twice).toEqual([]);
});

test('the README leads to every page', () => {
  const linked = linksOf('README.md');
  expect(docs.filter((page) => !linked.includes(page))).toEqual([]);
});

test('every page that the source names exists', () => {
  const named = filesIn('src', /\.(tsx?|sh|pl|html)$/).flatMap((file) =>
    [...read(file).matchAll(/(?<![\w/])(docs\/[\w/-]+\.md)(?:#([\w-]+))?/g)].map(([, page, anchor]) => ({
      file,
      page,
      anchor,
    })),
  );
  expect(named).not.toEqual([]);
  expect(named.filter(({ page, anchor }) => !leadsSomewhere(page, anchor))).toEqual([]);
});

test('the page of credentials has every provider with its variables', () => {
  const rows = Object.entries(PROVIDERS).map(
    ([name, { shapes, keyVariable, baseUrlVariable }]) =>
      `| \`${name}\` | ${shapes.join(', ')} | \`${keyVariable}\` | \`${baseUrlVariable}\` |`,
  );
  const table = proseOf('docs/reference/credentials.md')
    .split('\n\n')
    .find((block) => block.startsWith('| Provider |'));
  expect(table.split('\n').slice(2)).toEqual(rows);
});

/** The arguments of each call of lea in a page's shell blocks. In a `console` block, only what follows a prompt counts. */
function callsIn(markdown: string): string[][] {
  const scripts = [...markdown.matchAll(/^ *```(sh|bash|console)\n(.*?)^ *```/gms)].flatMap(([, language, text]) =>
    language === 'console' ? captures(text, /^ *\$ ((?:.*\\\n)*.*)/gm) : text,
  );
  const calls: string[][] = [];
  const visit = (node: SyntaxNode) => {
    if (node.type === 'Command' && node.name?.value === 'lea')
      calls.push(node.args.map((word) => (word.type === 'Word' ? word.value : word.text)));
    forEachChild(node, visit);
  };
  for (const script of scripts) visit(parse(script));
  return calls;
}

/** Throws if lea would call them wrong usage. It reads them with lea's own parser, and runs nothing. */
function checkUsage(command: Command, args: string[]): void {
  const { operands, unknown } = command.configureOutput({ writeOut() {}, writeErr() {} }).parseOptions(args);
  const child = command.commands.find((each) => [each.name(), ...each.aliases()].includes(operands[0]));
  if (child) return checkUsage(child, [...operands.slice(1), ...unknown]);
  if (['--help', '-h'].includes(unknown[0]) || (operands[0] === 'help' && command.commands.length > 0)) return;
  if (unknown.length > 0) throw new Error(`no option ${unknown[0]}`);
  const expected = command.registeredArguments;
  if (operands.length > expected.length && !expected.at(-1)?.variadic)
    throw new Error(`no command or argument ${operands[expected.length]}`);
  if (expected[operands.length]?.required) throw new Error(`lacks <${expected[operands.length].name()}>`);
}

async function faultsIn(markdown: string): Promise<string[]> {
  const faults: string[] = [];
  for (const args of callsIn(markdown)) {
    try {
      // A command remembers the options that it has parsed.
      checkUsage(await createProgram(args), args);
    } catch (error) {
      // `--version` ends the parsing in this way.
      if (error.exitCode !== 0) faults.push(`lea ${args.join(' ')}: ${error.message}`);
    }
  }
  return faults;
}

test.for(['README.md', ...docs])('each call of lea in %s names a real command and real options', async (page) => {
  expect(await faultsIn(read(page))).toEqual([]);
});

test('a wrong call is found, wherever a block has it', async () => {
  const page = [
    '```sh',
    'lea --task fix claude --its-own && lea run ls --all # lea nothing',
    'lea egres allow example.org',
    'lea wait "$(lea run --detached true)"',
    '```',
    '```console',
    '$ A=1 lea egress permit example.org | cat',
    'lea refused example.org',
    '$ lea apply --yes',
    '```',
  ];
  expect(await faultsIn(page.join('\n'))).toEqual([
    'lea egres allow example.org: no command or argument egres',
    'lea run --detached true: no option --detached',
    'lea egress permit example.org: no command or argument permit',
    'lea apply --yes: lacks <task>',
  ]);
});
