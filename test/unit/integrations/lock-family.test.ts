import { execFileSync } from 'node:child_process';
import { chmodSync, linkSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { codex } from '../../../src/agents/codex.ts';
import { chooseRuntime } from '../../../src/backends/docker/runtime.ts';
import { vetRuntimeForLocks } from '../../../src/backends/docker/runtime-locks.ts';
import { findFamilyDirectory } from '../../../src/integrations/lock-family/directory.ts';
import { familyOf, readUpFile } from '../../../src/integrations/lock-family/up-file.ts';
import { claimedLocks, lockVariables, socketDirectory, volumeProblem } from '../../../src/policy/locks.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';
import { settingsFrom } from '../support/settings.ts';

const entry = (name: string, more = {}) => ({
  type: 'locksql',
  socket_volume: `p_${name}-run`,
  client_gid: '10000',
  ...more,
});
const claim = (listing) => claimedLocks(listing, 'locksql', 'p');

describe('the variables', () => {
  test.each([
    [{ variables: { LEA_LOCKSQL: '1', LEA_LOCKLOG: 'on' } }, ['locksql', 'locklog']],
    [
      { yaml: 'locks: [lockmq]', conf: 'LEA_LOCKFILE=1', variables: { LEA_LOCKSQL: '1' } },
      ['locksql', 'lockmq', 'lockfile'],
    ],
    [{ yaml: 'locks: [lockmq, locklog]', conf: 'LEA_LOCKMQ=0' }, ['locklog']],
    [{ conf: 'LEA_LOCKMQ=1\nLEA_LOCKSQL=1', variables: { LEA_LOCKMQ: '0', LEA_LOCKSQL: '' } }, ['locksql']],
    [
      { yaml: 'workspaces: { /a: { locks: [lockmq] } }', place: { workspace: '/a' }, conf: 'LEA_LOCKLOG=1' },
      ['lockmq', 'locklog'],
    ],
  ])('each switch one tool: %j', (written, locks) => {
    expect(settingsFrom(written).settings.locks).toEqual(locks);
  });

  test('take only a yes or a no', () => {
    expect(complaint(() => settingsFrom({ conf: 'LEA_LOCKSQL=crm' }))).toMatch(/lea.conf:1: expected 1 or 0/);
  });
});

describe('up.json', () => {
  const uid = process.getuid();
  function setUp(more = {}) {
    const family = familyOf(scratch());
    const path = join(family.workspace, '.lockfamily/up.json');
    mkdirSync(dirname(path), { mode: 0o755 });
    writeFileSync(path, JSON.stringify({ version: 1, ...family, locks: { a: entry('a') }, hub: {}, ...more }), {
      mode: 0o644,
    });
    return { family, path };
  }
  const relink = (path: string) => {
    renameSync(path, `${path}.real`);
    symlinkSync(`${path}.real`, path);
  };

  test("has the first eight digits of the path's hash in its project", () => {
    // The example of FIPS 180.
    expect(familyOf('abc').project).toBe('lockfamily-ba7816bf');
  });

  test('is read only for its owner', () => {
    const { family } = setUp();
    expect(readUpFile(family, uid)).toEqual({ listing: { a: entry('a') } });
    expect(readUpFile(family, uid + 1).problem).toMatch(/others can write it$/);
  });

  test.each([
    ['it is a link', relink],
    ['it is a link', (path) => relink(dirname(path))],
    ['it is a link', (path) => linkSync(path, `${path}.other`)],
    ['others can write it', (path) => chmodSync(path, 0o664)],
    ['others can write it', (path) => chmodSync(path, 0o646)],
    ['others can write its directory', (path) => chmodSync(dirname(path), 0o775)],
    ['it is not a file', (path) => execFileSync('mkfifo', [rmSync(path) ?? path])],
    ['it is not a list of locks', (path) => writeFileSync(path, '{')],
    ['there is no', (path) => rmSync(path)],
  ])('is ignored when %s', (why, spoil) => {
    const { family, path } = setUp();
    spoil(path);
    expect(readUpFile(family, uid)).toEqual({ problem: expect.stringContaining(why) });
  });

  test.each([
    ['another workspace', { workspace: '/srv/other' }],
    ['another workspace', { project: familyOf('/srv/other').project }],
    ['format 1', { version: 2 }],
    ['larger than 1 MiB', { padding: ' '.repeat(2 ** 20) }],
  ])('is ignored for its content: %s', (why, more) => {
    expect(readUpFile(setUp(more).family, uid)).toEqual({ problem: expect.stringContaining(why) });
  });
});

test.each([
  ['../x', {}, 'its name'],
  ['a,b', {}, 'its name'],
  ['a', { socket_volume: 'p_a-home' }, 'is not p_a-run'],
  ...['0', '00', '-1', 'root', '4294967296', undefined].map((client_gid) => ['a', { client_gid }, 'client_gid']),
])('the lock %s with %j is dropped', (name, more, why) => {
  expect(claim({ [name]: entry(name, more) })).toEqual({ locks: [], problems: [expect.stringContaining(why)] });
});

test("a lock keeps its place when its tool's other lock is dropped", () => {
  const alone = claim({ a: entry('a'), b: entry('b', { type: 'lockmq' }) }).locks;
  const left = claim({ a: entry('a'), b: entry('b', { client_gid: '0' }) }).locks;
  expect([alone.map(socketDirectory), lockVariables(alone)]).toEqual([['/run/locksql'], {}]);
  expect([left.map(socketDirectory), lockVariables(left)]).toEqual([
    ['/run/locksql/a'],
    { LEA_LOCKSQL_INSTANCES: 'a' },
  ]);
});

describe('a volume', () => {
  const labels = {
    'com.docker.compose.project': 'p',
    'dev.lockfamily.role': 'socket',
    'dev.lockfamily.instance': 'a',
    'dev.lockfamily.type': 'locksql',
    'dev.lockfamily.workspace': '/w',
  };
  const judge = (more) =>
    volumeProblem(
      claim({ a: entry('a') }).locks[0],
      { project: 'p', workspace: '/w' },
      { driver: 'local', options: {}, labels, ...more },
    );

  test.each([{}, { type: 'tmpfs', device: 'tmpfs', o: 'size=1m' }])('is confirmed with the options %j', (options) => {
    expect(judge({ options })).toBeUndefined();
  });

  test.each(Object.keys(labels))('needs the label %s', (label) => {
    expect(judge({ labels: { ...labels, [label]: 'other' } })).toContain(`lacks the label ${label}=`);
  });

  test.each([
    { driver: 'plugin' },
    { options: { type: 'none', o: 'bind', device: '/srv' } },
    { options: { type: 'tmpfs', o: 'rw,rbind', device: '/srv' } },
    { options: { type: 'overlay', o: 'lowerdir=/srv:/opt', device: 'overlay' } },
  ])('is not confirmed with %j', (more) => {
    expect(judge(more)).toContain('could make it show other files');
  });
});

test.each([
  ['-> elsewhere', 'exposed'],
  ['text', 'present'],
])('.lockfamily as %s is refused only with a tool on', (content, state) => {
  const workspace = scratch({ '.lockfamily': content, 'elsewhere/': '' });
  expect(complaint(() => findFamilyDirectory(workspace, true))).toContain('is a link or a file');
  expect(findFamilyDirectory(workspace, false).state).toBe(state);
});

describe('a runtime', () => {
  const shim = { runtimeType: 'io.containerd.runsc.v1' };
  const runsc = (...runtimeArgs: string[]) => ({ path: '/bin/runsc', runtimeArgs });
  function vet(registered, text?: string) {
    const warnings = [];
    const runtime = chooseRuntime('default', { DefaultRuntime: 'r', Runtimes: { r: registered } });
    vetRuntimeForLocks(runtime, { config: text && { path: '/c', text } }, { warn: (line) => warnings.push(line) });
    return warnings;
  }

  test.each([
    [{ runtimeType: 'io.containerd.kata.v2' }, undefined, "Kata's virtual machine"],
    [runsc(), undefined, 'lacks it'],
    [runsc('--host-uds=open', '--host-uds=create'), undefined, 'lacks it'],
    [shim, '[runsc_config]\n# host-uds = "open"', 'lacks it'],
  ])('%j is refused', (registered, text, why) => {
    expect(complaint(() => vet(registered, text))).toContain(why);
  });

  test.each([
    [{ path: 'runc' }, undefined, []],
    [runsc('--host-uds=open'), undefined, []],
    [runsc('-host-uds', 'all'), undefined, []],
    [shim, '[runsc_config]\nhost-uds = "open"', []],
    [shim, undefined, [expect.stringContaining('cannot be checked')]],
  ])('%j is accepted', (registered, text, warnings) => {
    expect(vet(registered, text)).toEqual(warnings);
  });
});

test('Codex names an instance only where there are several', () => {
  const servers = (listing) =>
    codex
      .launch({ args: [], workspace: '/w', directory: '/w', locks: claim(listing).locks })
      .command.filter((arg) => arg.includes('.args='));
  expect(servers({ a: entry('a') })).toEqual(['mcp_servers.locksql.args=["mcp"]']);
  expect(servers({ b: entry('b'), a: entry('a') })).toEqual([
    'mcp_servers.locksql-a.args=["mcp","--instance","a"]',
    'mcp_servers.locksql-b.args=["mcp","--instance","b"]',
  ]);
});
