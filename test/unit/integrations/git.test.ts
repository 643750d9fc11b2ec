import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { git } from '../../../src/integrations/git/integration.ts';
import { findProgram } from '../../../src/system/programs.ts';
import { scratch } from '../support/files.ts';

const GIT = findProgram('git', process.env.PATH);

/** A home with the repository `app`, and a git that notes each call. */
function arrange(files: Record<string, string>) {
  const home = scratch({ 'app/': '', 'bin/git': `#!/bin/sh\necho >>"$HOME/calls"\nexec ${GIT} "$@"`, ...files });
  const workspace = join(home, 'app');
  const gitSettings = join(home, 'state/git-settings');
  const env = { PATH: `${workspace}/bin:${home}/bin`, GIT_CONFIG_NOSYSTEM: '1' };
  const run = (...args: string[]) => execFileSync(GIT, args, { cwd: workspace, env, encoding: 'utf8' });
  run('init', '-qb', 'main');
  const warnings: string[] = [];
  const caller = { env, paths: { home, state: join(home, 'state') }, report: { warn: (text) => warnings.push(text) } };
  const view = { workspace, git: [], listed: [] };
  const launch = { files: { gitSettings }, place: { workspace }, choice: { name: 'bubblewrap' }, view };
  const settings = async () => {
    await git.prepare(caller, launch);
    return run('-C', home, 'config', '--file', join(gitSettings, 'config'), '--list');
  };
  return { home, run, warnings, settings, read: (path: string) => readFileSync(join(home, path), 'utf8') };
}

test('the settings in effect in the workspace come along as they are, without secrets or local ones', async () => {
  const { run, settings } = arrange({
    '.gitconfig': `[user]\nname = "Ada \\"#1\\" \\\\ L"\n[github]\ntoken = made-up\n[rerere]\nenabled
      [includeIf "gitdir:~/app/"]\npath = work\n[includeIf "gitdir:~/other/"]\npath = other`,
    work: '[branch "a.\\"b"]\ndescription = one\\n[two]',
    other: '[user]\nname = Other',
  });
  run('config', 'pull.rebase', 'true');
  expect(await settings()).toBe('user.name=Ada "#1" \\ L\nrerere.enabled\nbranch.a."b.description=one\n[two]\n');
});

test('git is asked again only when a file that matters has changed', async () => {
  const { home, run, settings, read } = arrange({
    '.gitconfig': '[include]\npath = later\n[includeIf "onbranch:topic"]\npath = topic',
    topic: '[user]\nname = Topic',
  });
  // A file that has only just been written is not relied on.
  await sleep(30);
  await settings();
  await settings();
  expect(read('calls')).toBe('\n');
  writeFileSync(join(home, 'later'), '[user]\nname = Later');
  await sleep(30);
  expect(await settings()).toBe('user.name=Later\n');
  run('symbolic-ref', 'HEAD', 'refs/heads/topic');
  expect(await settings()).toContain('Topic');
});

test('the ignore and attributes files come from where git finds them', async () => {
  const { settings, read } = arrange({
    '.gitconfig': '[core]\nexcludesFile = ~/ignored',
    ignored: 'notes',
    '.config/git/ignore': 'unused',
    '.config/git/attributes': '* text',
  });
  expect(await settings()).toContain('core.excludesfile=/lea/git-settings/ignore');
  expect(['ignore', 'attributes'].map((name) => read(`state/git-settings/${name}`))).toEqual(['notes', '* text']);
});

test.each([
  ['a file that is included', { '.gitconfig': '[include]\npath = app/own', 'app/own': '[core]\nexcludesFile = ~/key' }],
  ['a file that is linked to', { '.gitconfig': '-> app/own', 'app/own': '[core]\nexcludesFile = ~/key' }],
  ['an include', { '.gitconfig': '-> app/own', 'app/own': '[include]\npath = ~/key' }],
  ['a link for the ignore file', { '.config/git/ignore': '-> ../../app/ignore', 'app/ignore': '-> ../key' }],
])('a sandbox cannot point at a file with %s', async (_name, files) => {
  const { settings, read, warnings } = arrange({ ...files, key: '[alias]\nkey = made-up' });
  expect((await settings()) + read('state/git-settings/ignore')).not.toContain('made-up');
  expect(warnings[0]).toContain('which a sandbox can change');
});

test('a git in the workspace is not run, and a broken repository costs no setting', async () => {
  const { home, settings } = arrange({
    '.gitconfig': '[user]\nname = Ada',
    'app/bin/git': '#!/bin/sh\n: >"$HOME/ran"',
  });
  writeFileSync(join(home, 'app/.git/config'), '[broken');
  expect(await settings()).toBe('user.name=Ada\n');
  expect(existsSync(join(home, 'ran'))).toBe(false);
});

test('without git-lfs, a file that needs it is not added', async () => {
  const { home, run, settings } = arrange({
    '.gitconfig': '[filter "lfs"]\nclean = my-wrapper %f\nrequired = false',
    'app/.gitattributes': '*.bin filter=lfs',
    'app/big.bin': 'whole',
  });
  await settings();
  const include = `include.path=${home}/state/git-settings/config`;
  expect(() => run('-c', include, 'add', 'big.bin')).toThrow(/git-lfs.*not found/);
});
