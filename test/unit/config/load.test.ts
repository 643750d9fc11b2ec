import { expect, it } from 'vitest';
import { complaint } from '../support/errors.ts';
import { settingsFrom, type Written } from '../support/settings.ts';

const yaml = { yaml: 'runtime: yaml' };
const conf = { ...yaml, conf: 'LEA_RUNTIME=conf' };
const variable = { ...conf, variables: { LEA_RUNTIME: 'variable' } };

it.each<[string, RegExp, Written]>([
  ['default', /^default$/, {}],
  ['yaml', /config\.yaml:1$/, yaml],
  ['conf', /lea\.conf:1$/, conf],
  ['variable', /^LEA_RUNTIME$/, variable],
  ['flag', /^--runtime$/, { ...variable, flags: { runtime: 'flag' } }],
])('lets the %s layer beat those below it', (value, label, written) => {
  const { settings, sourceOf } = settingsFrom(written);
  expect([settings.runtime, sourceOf('runtime').label]).toEqual([value, expect.stringMatching(label)]);
});

it('takes a directory to hide or hold as people type it', () => {
  const { settings } = settingsFrom({ yaml: 'workspace: { hide: [secrets/, "!./secrets/open/"], hold: [./tools] }' });
  expect(settings.workspace).toMatchObject({ hide: ['secrets', '!secrets/open'], hold: ['tools'] });
});

it('merges maps and replaces lists', () => {
  const { settings } = settingsFrom({
    yaml: 'egress: { allow: [a.test], deny: [b.test] }',
    variables: { LEA_EGRESS_ALLOW: ' c.test, d.test,' },
  });
  expect(settings.egress).toMatchObject({ allow: ['c.test', 'd.test'], deny: ['b.test'], internalHosts: [] });
});

it.each([
  [{ workspace: '/code/shop/web' }, 'shop'],
  [{ workspace: '/code/shopping' }, 'code'],
  [{ workspace: '/other' }, 'default'],
  [{ workspace: '/other', repository: '/code/shop' }, 'shop'],
])('takes the longest section for %j', (place, runtime) => {
  const yaml = 'workspaces: { /code/shop: { runtime: shop }, /code: { runtime: code } }';
  expect(settingsFrom({ yaml, place }).settings.runtime).toBe(runtime);
});

it.each([
  'export LEA_RUNTIME=runsc',
  ' LEA_RUNTIME = "runsc" # why',
  "# note\r\n\r\nLEA_RUNTIME='runsc'\r\n",
  '\uFEFFLEA_RUNTIME=runsc # why',
])('reads the lea.conf %j', (conf) => {
  expect(settingsFrom({ conf }).settings.runtime).toBe('runsc');
});

it('takes a choice in any letter case', () => {
  const { settings } = settingsFrom({
    yaml: `{ backend: Docker, agent: CODEX, runtime: Runsc, locks: [LockSQL], image: { toolchains: [Rust] },
      agents: { codex: { provider: OpenAI, version: Pinned } }, commands: { allow: [Default, Rscript] },
      egress: { allow: [DEFAULT] }, github: { repositories: ['Origin:RO'] } }`,
    variables: { LEA_AUTONOMY: 'SUPERVISED' },
    flags: { 'egress.unknown': 'Ask' },
  });
  expect(settings).toMatchObject({
    backend: 'docker',
    agent: 'codex',
    runtime: 'runsc',
    autonomy: 'supervised',
    locks: ['locksql'],
    image: { toolchains: ['rust'] },
    agents: { codex: { provider: 'openai', version: 'pinned' } },
    commands: { allow: ['default', 'Rscript'] },
    egress: { allow: ['default'], unknown: 'ask' },
    github: { repositories: ['origin:ro'] },
  });
});

const place = { workspace: '/code/shop' };

it('adds to and removes from any list, and knows where each entry came from', () => {
  const yaml = `egress: { allow: { add: [a.test, B.test] }, hostPorts: [80] }
locks: [lockmq, locklog]
workspaces:
  /code: { egress: { allow: { add: [c.test] } }, locks: { remove: [LockMQ] } }
  /code/shop:
    egress: { allow: { remove: ['https://b.test/'] }, hostPorts: { add: [81], remove: [80] } }
    workspace: { hide: { remove: [.env], add: } }`;
  const { settings, entriesOf } = settingsFrom({ yaml, place, variables: { LEA_LOCKSQL: '1' } });
  expect(settings).toMatchObject({ egress: { hostPorts: [81] }, locks: ['locksql', 'locklog'] });
  expect(settings.workspace.hide).toEqual(settingsFrom().settings.workspace.hide.filter((name) => name !== '.env'));
  expect(entriesOf('egress.allow')).toEqual([
    ['default', 'default'],
    ['a.test', expect.stringMatching(/yaml:1$/)],
    ['c.test', expect.stringMatching(/yaml:4$/)],
  ]);
});

it.each([
  ['[own.test]', ['own.test', 'all.test']],
  ['', ['all.test']],
  ['{ remove: [all.test, code.test] }', ['all.test']],
])('keeps a global denial where a section says deny: %s', (deny, denied) => {
  const yaml = `egress: { deny: [all.test] }
workspaces:
  /code: { egress: { deny: [code.test] } }
  /code/shop: { egress: { deny: ${deny} } }`;
  expect(settingsFrom({ yaml, place }).settings.egress.deny).toEqual(denied);
});

const lines = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index)).join('\n');
const bomb = (use: (alias: string) => string) =>
  `a0: &a0 {}\n${lines(9, (index) => `a${index + 1}: &a${index + 1} ${use(`*a${index},`.repeat(9))}`)}`;

it.each<[string, Written, RegExp]>([
  ['10 MB', { yaml: '- a\n'.repeat(2_500_000) }, /config\.yaml is past the limit.*1 MiB/],
  ['a long lea.conf', { conf: '#'.repeat(2 ** 20 + 1) }, /lea\.conf is past the limit.*1 MiB/],
  ['a file without end', { configFile: '/dev/zero' }, /1 MiB/],
  ['deep brackets', { yaml: `a: ${'['.repeat(100_000)}` }, /yaml:1: .*20 levels/],
  ['deep dashes', { yaml: '- '.repeat(100_000) }, /yaml:1: .*20 levels/],
  ['deep indentation', { yaml: lines(1_000, (index) => `${' '.repeat(index)}a:`) }, /yaml:2\d: .*20 levels/],
  ['an alias within its anchor', { yaml: 'a: &a { b: *a }' }, /20 levels/],
  ['aliases of aliases', { yaml: bomb((aliases) => `[${aliases}]`) }, /100,000 values/],
  ['merges of merges', { yaml: bomb((aliases) => `{ <<: [${aliases}] }`) }, /100,000 values/],
  ['many values, before it parses the rest', { yaml: `[${'a,'.repeat(100_001)}${'['.repeat(30)}` }, /100,000 values/],
  ['many aliases', { yaml: `a: &a x\nb: [${'*a,'.repeat(1_000)}]` }, /1,000 anchors and aliases/],
])('refuses %s', (_name, written, message) => {
  expect(complaint(() => settingsFrom(written))).toMatch(message);
});

it('reads past a comment that is not UTF-8', () => {
  expect(settingsFrom({ yaml: Buffer.from('nested: true # é', 'latin1') }).settings.nested).toBe(true);
});

it.each<[Written, RegExp]>([
  [{ yaml: 'egress:\n  allow:\n    add:\n    - a.test\n    - 10.0.0.1' }, /config\.yaml:5: .*is an address/],
  [{ yaml: 'egress:\n  deny:\n    ad: [a.test]' }, /config\.yaml:3: .*add and remove/],
  [{ yaml: 'egress:\n  deny: !!set { a.test }' }, /config\.yaml:2: .*add and remove/],
  [{ yaml: 'egress: { deny: { add: [a.test], remove: [A.test] } }' }, /both added and removed/],
  [{ yaml: 'nested: true\n---\nnested: false' }, /config\.yaml:2: a second YAML document/],
  [{ yaml: Buffer.from('workspaces:\n  /josé: {}', 'latin1') }, /config\.yaml:2: .*not UTF-8/],
  [{ conf: Buffer.from('LEA_SHELL=/josé', 'latin1') }, /lea\.conf:1: .*not UTF-8/],
  [{ yaml: Buffer.from('nested: true', 'utf16le') }, /is not text/],
  [{ yaml: 'egress:\n  budget: {}' }, /config\.yaml:2: .*Move budget to the top level/],
  [{ yaml: 'egress:\n  alow: []' }, /config\.yaml:2: .*Did you mean egress\.allow/],
  [{ yaml: 'egress:\n  allow:\n    - a.test\n    - 10.0.0.1' }, /config\.yaml:4: .*is an address/],
  [{ yaml: 'egress.allow: []' }, /config\.yaml:1: .*Nest it: egress: \{ allow: \.\.\. \}/],
  [{ yaml: 'nested: true\nnested: false' }, /config\.yaml:2: .*unique/],
  [{ yaml: 'workspaces:\n  /unused:\n    nested: 3' }, /config\.yaml:3: nested/],
  [{ yaml: 'workspaces:\n  code: {}' }, /config\.yaml:2: .*starts with \//],
  [{ conf: '\nLEA_RUNTIM=x' }, /lea\.conf:2: .*Did you mean LEA_RUNTIME/],
  [{ conf: 'LEA_NESTED=1\nLEA_NESTED=0' }, /lea\.conf:2: .*already set on line 1/],
  [{ conf: 'LEA_RUNTIME="x' }, /lea\.conf:1: .*stray quote/],
  [{ variables: { LEA_ALLOW_GATEWAY: 'maybe' } }, /^LEA_ALLOW_GATEWAY: .*boolean/],
  [{ variables: { LEA_INTERNAL_HOSTS: '*.corp' } }, /takes exact names/],
])('says where %j is wrong', (written, message) => {
  expect(complaint(() => settingsFrom(written))).toMatch(message);
});
