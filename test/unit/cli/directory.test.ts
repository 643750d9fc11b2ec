import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { installed } from '../../../src/system/installation.ts';
import { scratch } from '../support/files.ts';

// No permission stops root.
const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

/** What the shell does to its directory before it becomes lea. */
const SPOILED = { deleted: 'rmdir "$PWD"', unreadable: 'chmod 0 .', faulty: 'true' };

function setUp(kind: keyof typeof SPOILED) {
  const root = scratch({ 'home/lea/': '', 'home/other/': '' });
  const home = join(root, 'home');
  const project = join(home, 'project');
  for (const name of ['package.json', 'dist/lea.cjs', 'dist/cli.cjs', 'dist/web'])
    cpSync(installed(name), join(root, name), { recursive: true });
  for (const directory of [root, home, join(home, 'lea')]) chmodSync(directory, 0o777);
  if (kind === 'faulty') {
    mkdirSync(project);
    const settings = `workspaces:\n  ${project}:\n    autonomy: nonsense\n`;
    writeFileSync(join(home, 'lea/config.yaml'), settings, { mode: 0o666 });
  }

  const start = (line: string) => {
    const script = `mkdir -p "$0" && cd "$0" && ${SPOILED[kind]} && exec "$@"`;
    const directory = kind === 'faulty' ? project : join(home, randomUUID());
    const lea = [process.execPath, join(root, 'dist/lea.cjs'), ...line.split(' ')];
    const env = { PATH: '/usr/bin:/bin', HOME: home, LEA_HOME: join(home, 'lea'), EDITOR: 'true' };
    const child = spawn('/bin/sh', ['-c', script, directory, ...lea], { env, cwd: '/', ...user });
    child.stdin.on('error', () => {}).end('made-up-key-0123456789');
    onTestFinished(() => {
      child.kill();
      if (kind === 'unreadable') chmodSync(directory, 0o700);
    });
    return child;
  };
  const lea = async (line: string) => {
    const child = start(line);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
    return { line, code, stdout, stderr };
  };
  return { home, start, lea };
}

describe.for(['deleted', 'unreadable', 'faulty'] as const)('in a directory that is %s', (kind) => {
  test.for([
    ['ls', 'stop --all', 'usage', 'approvals', 'config path', 'egress denied'],
    ['estop', 'estop status', 'resume', 'audit', 'audit verify'],
    ['key set anthropic', 'key ls', 'key rm anthropic', 'github logout'],
  ])('lea %s and its kin work', async (lines) => {
    const { lea } = setUp(kind);
    for (const line of lines) expect(await lea(line)).toMatchObject({ line, code: 0 });
  });

  test('a command that takes an id looks for it', async () => {
    const { lea } = setUp(kind);
    expect((await lea('stop shop-1')).stderr).toContain('There is no sandbox named shop-1');
    expect((await lea('rm shop-1')).stderr).toContain('There is no sandbox named shop-1');
    expect((await lea('approve 1a2b')).stderr).toContain('Nothing waits as 1a2b');
  });

  test('lea watch tells what holds', async () => {
    const { lea, start } = setUp(kind);
    await lea('estop network');
    const child = start('watch');
    expect(String(await Promise.race([once(child.stdout, 'data'), once(child, 'exit')]))).toContain('stop: network');
  });

  test('lea web serves', async () => {
    const child = setUp(kind).start('web --port 0');
    expect(String(await Promise.race([once(child.stdout, 'data'), once(child, 'exit')]))).toContain('http://');
  });
});

// A faulty section makes the whole of config.yaml faulty, wherever lea is called from, so these would refuse it.
test.for(['deleted', 'unreadable'] as const)('rules are changed from a directory that is %s', async (kind) => {
  const { lea, home } = setUp(kind);
  const other = `--workspace ${home}/other`;
  for (const line of ['egress allow example.org', `egress deny example.org ${other}`, `egress list ${other}`])
    expect(await lea(line)).toMatchObject({ line, code: 0, stderr: '' });
});

test.for(['github login', 'config edit'])('lea %s goes without a workspace where there is none', async (line) => {
  expect(await setUp('deleted').lea(line)).toMatchObject({ code: 0, stderr: '' });
});

test.for([
  ['deleted', 'diff', 1, /has been deleted\.\nChange to your project's directory/],
  ['deleted', 'egress allow --here example.org', 1, /has been deleted\.\nChange to your project's directory/],
  ['deleted', 'run true', 125, /has been deleted\.\nChange to your project's directory/],
  ['unreadable', 'diff', 1, /permission denied.*\nCheck that path and its permissions/],
] as const)('in a directory that is %s, lea %s says what to do', async ([kind, line, code, message]) => {
  expect(await setUp(kind).lea(line)).toMatchObject({ code, stderr: expect.stringMatching(message) });
});
