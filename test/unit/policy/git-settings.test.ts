import { expect, test } from 'vitest';
import { portable } from '../../../src/policy/git-settings.ts';

const split = (line: string): [string, string] => [line.slice(0, line.indexOf('=')), line.slice(line.indexOf('=') + 1)];

test.each([
  'user.name=Ada Lovelace',
  'user.email=ada@example.com',
  'alias.pass=!git add -u && git commit',
  'push.autosetupremote=true',
  'core.autocrlf=input',
  'core.hookspath=.husky/_',
  'core.sparsecheckout=true',
  'branch.fix/token.v2.merge=refs/heads/fix/token.v2',
  'remote.origin.url=git@example.com:a/b.git',
  'remote.origin.url=ssh://git@example.com/a/b.git',
  'remote.origin.url=git+ssh://git@example.com/a/b.git',
  'remote.origin.promisor=true',
  'remote.origin.partialclonefilter=blob:none',
  'submodule.lib.update=rebase',
  'merge.ours.driver=true',
  'filter.lfs.process=git-lfs filter-process',
  'filter.lfs.required=true',
  'lfs.fetchexclude=*.mp4',
  'url.https://example.com/.insteadof=ex:',
  'absorb.autostageifnothingstaged=true',
])('%s comes along', (line) => {
  expect(portable(...split(line))).toBe(split(line)[1]);
});

test.each([
  ['remote.origin.url=https://ada:p@ss@example.com/a.git', 'https://example.com/a.git'],
  ['remote.origin.pushurl=https://made-up@example.com/a.git?key=1', 'https://example.com/a.git'],
  ['submodule.lib.url=ssh://git:made-up@example.com/a.git', 'ssh://git@example.com/a.git'],
  ['branch.main.remote=https://made-up@example.com/a.git', 'https://example.com/a.git'],
  ['filter.lfs.clean=/opt/bin/git-lfs clean -- %f', 'git-lfs clean -- %f'],
])('%s becomes %s', (line, value) => {
  expect(portable(...split(line))).toBe(value);
});

test.each([
  'commit.gpgsign=true',
  'user.signingkey=ABCD',
  'user.password=made-up',
  'http.proxy=http://proxy.example.com',
  'http.sslverify=false',
  'http.https://example.com/.extraheader=X: made-up',
  'remote.origin.proxy=proxy.example.com',
  'remote.origin.url=ext::helper',
  'remote.https://made-up@example.com/a.promisor=true',
  'credential.helper=store',
  'sendemail.smtppass=made-up',
  'github.token=made-up',
  'tracker.login=made-up',
  'tracker.pin=123',
  'alias.up=!git push https://ada:made-up@example.com/a',
  'alias.me=!curl -H "Authorization: token made-up" example.com',
  'alias.pr=!GH_TOKEN=made-up gh pr list',
  'include.path=other',
  'includeif.gitdir:~/work/.path=other',
  'core.editor=code',
  'core.fsmonitor=true',
  'core.hookspath=/etc/hooks',
  'commit.template=~/.message',
  'pager.log=false',
  'diff.pdf.textconv=pdftotext',
  'merge.npm.driver=npm-merge %A',
  'merge.npm.name=npm',
  'submodule.lib.update=!make',
  'filter.crypt.required=true',
  'filter.lfs.clean=git-lfs clean; other',
  'lfs.customtransfer.s3.path=agent',
  'url.https://made-up@example.com/.insteadof=https://example.com/',
  'url.git@github.com:.insteadof=gh:',
  'url.https://example.com/.insteadof=https://github.com/acme/',
  'url.ssh://.pushinsteadof=https://',
  'core.bare=false',
  'core.worktree=..',
  'core.repositoryformatversion=1',
  'extensions.worktreeconfig=true',
])('%s stays on the host', (line) => {
  expect(portable(...split(line))).toBeUndefined();
});
