import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { satisfies } from '../../../src/integrations/versions/tools.ts';
import { deciding } from '../../../src/integrations/versions/wanted.ts';
import { declaredVersions } from '../../../src/workspace/detect/versions.ts';
import { scratch } from '../support/files.ts';

const HASH = `sha512.${'ab'.repeat(64)}`;
const brief = ({ tool, version, problem }) => (problem ? 'problem' : `${tool} ${version}`);

it.each([
  ['.nvmrc', '\ufeffv20.11.1\r\n', ['node 20.11.1']],
  ['.nvmrc', Buffer.from('\ufeff20\r\n', 'utf16le'), ['node 20']],
  ['.nvmrc', '# for CI\n\nfoo=bar\n lts/Iron # until April', ['node lts/iron']],
  ['.nvmrc', 'lts/*', ['node lts']],
  ['.nvmrc', 'node', ['node latest']],
  ['.nvmrc', '\n', []],
  ['.node-version', '20.x', ['node 20']],
  ['.python-version', '3.12.1\n3.11\n', ['python 3.12.1']],
  ['.python-version', 'cpython@3.12', ['python 3.12']],
  ['.tool-versions', 'nodejs\t20.11.1 18 # both\rgolang 1.22.3\r', ['node 20.11.1', 'go 1.22.3']],
  ['mise.toml', '[tools]\nnode = ["20", "18"]\npython = { version = "3.12" }', ['node 20', 'python 3.12']],
  ['mise.toml', '[tasks.a]\nrun = "x"', []],
  ['package.json', '\ufeff{"packageManager": "yarn@4.0.0-rc.1"}', ['yarn 4.0.0-rc.1']],
  ['package.json', '{"name": ', []],
  ['rust-toolchain', 'nightly-2024-01-01\n', ['rust nightly-2024-01-01']],
  ['rust-toolchain', '[toolchain]\r\nchannel = "1.75"', ['rust 1.75']],
  ['go.mod', 'module m\r\ngo 1.21\r\ntoolchain go1.22.3 // pinned\r\n', ['go 1.22.3']],
  ['go.mod', 'module m\ngo 1.21\n// toolchain go1.22.3\n', []],
])('reads %s: %j', (file, content, expected) => {
  expect(declaredVersions(scratch({ [file]: content })).map(brief)).toEqual(expected);
});

it("keeps a package manager's hash, and Rust's components", () => {
  const files = {
    'package.json': `{"packageManager": "pnpm@9.1.0+${HASH}"}`,
    'rust-toolchain.toml': '[toolchain]\nchannel = "stable"\ncomponents = ["clippy"]',
  };
  expect(declaredVersions(scratch(files))).toEqual([
    { file: 'package.json', tool: 'pnpm', version: '9.1.0', hash: HASH },
    { file: 'rust-toolchain.toml', tool: 'rust', version: 'stable', components: ['clippy'], targets: [] },
  ]);
});

it.each([
  ['.nvmrc', '--help'],
  ['.nvmrc', '20\u001b[2J'],
  ['.nvmrc', `20${' '.repeat(2 << 20)}`],
  ['.tool-versions', 'node path:/tmp'],
  ['.tool-versions', 'node'],
  ['.tool-versions', 'a 1\n'.repeat(51)],
  ['mise.toml', '[tools]\n"asdf:owner/plugin" = "1"'],
  ['mise.toml', `[tools]\nnode = "{{ exec(command='id') }}"`],
  ['mise.toml', '[tools'],
  ['package.json', '{"packageManager": "pnpm@owner/repository"}'],
  ['package.json', '{"packageManager": "pnpm@lts/x"}'],
  ['package.json', '{"packageManager": "npm@9.8.1+sha512.abcd"}'],
  ['package.json', '{"packageManager": "yarn@https://example.org/yarn.js"}'],
  ['rust-toolchain.toml', '[toolchain]\npath = "/tmp"'],
  ['rust-toolchain.toml', '[toolchain]\nchannel = "stable"\ntargets = ["{{ x }}"]'],
])('names what it will not hand on, in %s (%#)', (file, content) => {
  const found = declaredVersions(scratch({ [file]: content }));
  expect(found).toMatchObject([{ file, problem: expect.any(String) }]);
  expect(JSON.stringify(found)).not.toContain('\\u001b');
});

it('follows no link, and waits for no pipe', () => {
  const root = scratch({
    'outside/mise.toml': '[tools]\nnode = "1"',
    'outside/version': '2',
    'app/.config': '-> ../outside',
    'app/.nvmrc': '-> ../outside/version',
  });
  execFileSync('mkfifo', [join(root, 'app/.python-version')]);
  expect(declaredVersions(join(root, 'app')).map(brief)).toEqual(['problem', 'problem', 'problem']);
});

it('says nothing of a link to a file that it reads anyway', () => {
  expect(declaredVersions(scratch({ '.nvmrc': '-> .node-version', '.node-version': '20' })).map(brief)).toEqual([
    'node 20',
  ]);
});

it('lets the nearest file decide each tool, and looks no higher than the workspace', () => {
  const root = scratch({
    '.python-version': '3.9',
    'app/.tool-versions': 'pnpm 9\nnodejs 18\nruby 3',
    'app/web/.nvmrc': '20',
    'app/web/.tool-versions': 'ruby system',
    'app/web/src/': '',
  });
  const found = deciding(declaredVersions(join(root, 'app'), join(root, 'app/web/src')));
  expect(found.map((one) => `${one.file}: ${brief(one)}`)).toEqual(['web/.nvmrc: node 20', '.tool-versions: pnpm 9']);
});

it.each([
  ['20.11.1', '20', true],
  ['20.11.1', '20.11.1', true],
  ['20.11.1', '20.1', false],
  ['20.11.1', '2', false],
  ['20.11.1', 'lts', false],
  [null, 'null', false],
])('%s for %s: %s', (own, version, expected) => {
  expect(satisfies(own, { version })).toBe(expected);
});
