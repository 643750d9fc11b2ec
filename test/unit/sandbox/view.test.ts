import { execFileSync } from 'node:child_process';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findPaths } from '../../../src/config/paths.ts';
import { describeLaunch } from '../../../src/sandbox/resolve.ts';
import { findTarget } from '../../../src/sandbox/target.ts';
import { checkView } from '../../../src/sandbox/view-checks.ts';
import { outsideGitOf } from '../../../src/workspace/git/worktree.ts';
import { arrangeMounts, samePath } from '../../../src/workspace/mounts/arrange.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';

function check(mount: string[], yaml = '') {
  const home = scratch({
    '.config/lea/config.yaml': yaml,
    '.config/gh/': '',
    'data/ca.pem': '',
    'run/': '',
    'app/env': '',
    '.ssh/': '',
    'app/planted': '-> ../data',
    keys: '-> .ssh',
  });
  const env = { HOME: home, DOCKER_HOST: `unix://${home}/run/engine.sock` };
  const caller = { env, cwd: join(home, 'app'), paths: findPaths(env, home) };
  checkView(caller, describeLaunch(caller, findTarget(caller, { mount })), [join(home, 'data/ca.pem')]);
}

test.each([
  ['/etc/ssl', 'a system directory'],
  ['~', 'your home directory'],
  ['~/keys', 'your credentials'],
  ['~/.config/gh', "your programs' settings"],
  ['~/.local', "lea's state"],
  ['~/run', "engine's socket"],
  ['../data:rw', 'a certificate'],
  ['planted', 'a link that a sandbox can change'],
  ['../data:wr', 'not a directory'],
])('refuses --mount %s', (mount, reason) => {
  expect(complaint(() => check([mount]))).toContain(reason);
});

test('a certificate may be mounted read-only, and the sandbox-only .env may not be writable', () => {
  expect(() => check(['../data'])).not.toThrow();
  expect(complaint(() => check([], 'workspace: { envFile: ~/app/env }'))).toContain('which a sandbox can write');
});

test('pins what lies between a writable mount and one inside it, and protects lea there', () => {
  const wanted = [
    samePath('/code/a/ws', true),
    samePath('/code', true),
    samePath('/ro', false),
    samePath('/ro/a/b', true),
  ];
  expect(arrangeMounts(wanted, ['/code/lea']).map(({ target, writable }) => `${target} ${writable}`)).toEqual([
    ...['/code true', '/code/a true', '/code/a/ws true', '/code/lea false', '/ro false', '/ro/a/b true'],
  ]);
});

test('a git directory is found only where it names the workspace in turn', () => {
  const root = scratch({ 'forged/': '' });
  const script = `git init -q lib && git -C lib commit -q --allow-empty -m First && git -C lib worktree add -q ../tree
    git init -q app && git -C app -c protocol.file.allow=always submodule add -q ../lib`;
  writeFileSync(join(root, '.gitconfig'), '[user]\nname = Ann\nemail = ann@example.com\n');
  execFileSync('sh', ['-ec', script.replace('../lib', '"$HOME/lib"')], {
    cwd: root,
    env: { PATH: process.env.PATH, HOME: root },
    stdio: 'pipe',
  });
  expect(outsideGitOf(join(root, 'tree'))?.directory).toBe(join(root, 'lib/.git'));
  expect(outsideGitOf(join(root, 'app/lib'))?.directory).toBe(join(root, 'app/.git/modules/lib'));
  cpSync(join(root, 'tree/.git'), join(root, 'forged/.git'));
  expect(outsideGitOf(join(root, 'forged'))).toBeUndefined();
  for (const pointer of ['app/.git/modules/lib', 'lib/.git']) {
    writeFileSync(join(root, 'forged/.git'), `gitdir: ../${pointer}`);
    expect(outsideGitOf(join(root, 'forged'))).toBeUndefined();
  }
});
