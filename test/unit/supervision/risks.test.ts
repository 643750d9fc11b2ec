import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { findPaths } from '../../../src/config/paths.ts';
import { sandboxFiles } from '../../../src/sandbox/identity.ts';
import { checkInBackground, currentRisks, reportEarlierRisks } from '../../../src/supervision/risks/check.ts';
import { standingRisks } from '../../../src/supervision/risks/standing.ts';
import {
  readWatch,
  recentRisks,
  rememberPaths,
  watchedRuns,
  writeWatch,
} from '../../../src/supervision/risks/store.ts';
import { watchRisks } from '../../../src/supervision/risks/watch.ts';
import { takeBaseline } from '../../../src/workspace/risks/baseline.ts';
import { survey } from '../../../src/workspace/risks/survey.ts';
import { scratch } from '../support/files.ts';

/** Lets the files written so far become older than the next run. */
const age = () => sleep(30);

function setUp(content: Record<string, string> = {}, mounts = []) {
  const workspace = scratch(content);
  const home = scratch();
  const warnings: string[] = [];
  const caller = {
    paths: findPaths({ HOME: home, LEA_HOME: home }, home),
    report: { note() {}, warn: (text: string) => warnings.push(text) },
  };
  const files = sandboxFiles(caller.paths, 'app');
  mkdirSync(files.directory, { recursive: true });
  const sh = (script: string) =>
    execFileSync('bash', ['--norc', '-ec', script], { cwd: workspace, env: { PATH: process.env.PATH } });
  let runs = 0;
  const begin = async (run: string, hasStarted = runs++ === 0) => {
    await age();
    const end = watchRisks(
      caller.paths,
      { files, plan: { workspace, mounts } },
      { id: run, program: 'claude' },
      { isCommand: false, hasStarted },
    );
    return () => end(caller.report);
  };
  const found = (run: string) =>
    (recentRisks(files).find((each) => each.run === run)?.risks ?? []).map(({ path }) => path);
  const during = async (script: string, run = 'one') => {
    const end = await begin(run);
    sh(script);
    await end();
    return found(run).sort();
  };
  const orphan = (run: string) => writeWatch(files, { ...readWatch(files, run), holder: { pid: 1, birth: 'gone' } });
  return { workspace, caller, files, warnings, sh, begin, found, during, orphan };
}

it('says nothing of ordinary work, or of what was there before', async () => {
  const { during, warnings, files } = setUp({ '.envrc': 'a', 'a/b/.envrc': 'a', 'a/out': '-> /etc' });
  await during(`git init -q -b main; touch .envrc new a/new; git config branch.main.remote origin
    mkdir -p node_modules/x/.vscode; echo 1 > node_modules/x/.vscode/tasks.json`);
  expect(warnings).toEqual([]);
  expect(watchedRuns(files)).toEqual([]);
});

it('finds what is deep, backdated, moved into place or behind a link', async () => {
  const { during } = setUp({
    'a/b/stock/tasks.json': '{}',
    'a/b/c/d/.git/config': '',
    'scripts/check': 'a',
    '.git/hooks/pre-push': '-> ../../scripts/check',
  });
  const script = `mv a/b/stock a/b/.vscode; touch a/b/.vscode/x; echo b > scripts/check; ln -s . here; ln -s here/.. up
    printf '[core]\\nfsmonitor=x' > a/b/c/d/.git/config; touch -d 2001-01-01 a/b/c/d/.git/config
    git init -q --bare planted; git -C planted config core.pager x`;
  expect(await during(script)).toEqual([
    '.git/hooks/pre-push',
    'a/b/.vscode/tasks.json',
    'a/b/c/d/.git/config',
    'planted/config',
    'up',
  ]);
});

it('reports pipes, huge files and names that are not text, without hanging', async () => {
  const script = `mkfifo .envrc; truncate -s 5G .mcp.json; mkdir $'\\xff'; ln -s loop loop`;
  expect(await setUp().during(script)).toEqual(['.envrc', '.mcp.json', '\ufffd']);
});

const MANIFEST = '{"version":"1.0.0","scripts":{"postinstall":"build"}}';

it('judges files at any depth by what changed in them, from the first run on and however many there are', async () => {
  const manifests = Array.from({ length: 250 }, (_, n) => [`packages/p${n}/package.json`, MANIFEST]);
  const { during } = setUp({
    ...Object.fromEntries(manifests),
    'a/b/.github/workflows/ci.yml': 'a',
    'a/out': '-> /etc',
  });
  const bump = `sed -i s/1.0/1.1/ packages/*/package.json; touch a/b/.github/workflows/ci.yml; ln -sfn /etc a/out`;
  expect(await during(`${bump}; sed -i s/build/other/ packages/p7/package.json`)).toEqual(['packages/p7/package.json']);
  expect(await during('touch packages/p[89]*/package.json packages/p24?/package.json', 'two')).toEqual([]);
  expect(await during('cp -r packages/p1 packages/copy', 'three')).toEqual(['packages/copy/package.json']);
});

it("does not take a run's own change for an old one when the sandbox has started again", async () => {
  const { begin, sh, found } = setUp({ 'a/b/': '' });
  const end = await begin('first');
  sh('echo a > a/b/.envrc');
  await begin('second', true);
  end();
  expect(found('first')).toEqual(['a/b/.envrc']);
});

it('reports a change again that the user took out and a run put back', async () => {
  const { begin, during, sh } = setUp({ 'a/b/': '' });
  await during('echo a > a/b/.envrc');
  const end = await begin('restarted', true);
  sh('rm a/b/.envrc');
  end();
  expect(await during('echo a > a/b/.envrc', 'again')).toEqual(['a/b/.envrc']);
});

it.each([
  ['its file', 'rm a/b/.envrc', 'echo a > a/b/.envrc', 'a/b/.envrc'],
  ['its directory', 'mv a/b a/c', 'mv a/c a/b', 'a/b/.envrc'],
  ['what its link leads to', 'rm a/script', 'echo a > a/script', 'a/d/.envrc'],
  [
    'a part of its file',
    'cp a/e/package.json old; echo {} > a/e/package.json',
    'cp old a/e/package.json',
    'a/e/package.json',
  ],
])('reports a script that a run puts back, where the user had removed %s', async (_what, remove, putBack, path) => {
  const { during, sh, files } = setUp({
    'a/b/.envrc': 'a\n',
    'a/script': 'a\n',
    'a/d/.envrc': '-> ../script',
    'a/e/package.json': '{"scripts":{"prepare":"x"}}',
  });
  await during('true');
  sh(remove);
  // As when a walk has come upon more files than it remembers.
  rememberPaths(files, {});
  expect(await during(putBack, 'again')).toEqual([path]);
});

it('compares a nested file by content once a walk has seen it', async () => {
  const { during } = setUp({ 'a/b/package.json': '{"scripts":{"prepare":"x"}}' });
  await during('true');
  expect(await during('echo >> a/b/package.json', 'two')).toEqual([]);
  expect(await during('sed -i s/x/y/ a/b/package.json', 'three')).toEqual(['a/b/package.json']);
});

it('covers a git directory outside the workspace', async () => {
  const git = scratch({ HEAD: '', 'hooks/': '' });
  const { during } = setUp({}, [{ source: git, target: git, writable: true }]);
  expect(await during(`echo x > ${git}/hooks/x`)).toEqual([join(git, 'hooks/x')]);
});

it('loses nothing when runs overlap, and shows a run that is still going', async () => {
  const { begin, sh, found, files } = setUp();
  const endFirst = await begin('first');
  sh('echo a > .envrc');
  await (await begin('second'))();
  expect(currentRisks(files, 'first').risks).toMatchObject([{ path: '.envrc' }]);
  await endFirst();
  expect([found('first'), found('second')]).toEqual([['.envrc'], []]);
});

it.each([false, true])('reports once when the monitor is gone (checked in the background: %s)', async (isChecked) => {
  const { begin, sh, caller, warnings, orphan, files } = setUp();
  await begin('one');
  sh('echo a > .envrc');
  reportEarlierRisks(caller, files);
  expect(warnings).toEqual([]);
  orphan('one');
  if (isChecked) checkInBackground(files, 'one');
  reportEarlierRisks(caller, files);
  reportEarlierRisks(caller, files);
  expect(warnings).toEqual([expect.stringContaining('.envrc: shell environment')]);
});

it('keeps the reports of the latest runs only', async () => {
  const { during, files } = setUp();
  for (let n = 0; n < 22; n++) await during(`echo ${n} > .envrc`, `run${n}`);
  expect(recentRisks(files).map(({ run }) => run)).toEqual(Array.from({ length: 20 }, (_, n) => `run${21 - n}`));
});

it('does bounded work before a run, and says when a walk was cut short', async () => {
  const root = scratch({ 'deep/er/.envrc': 'a' });
  for (let n = 0; n < 600; n++) mkdirSync(join(root, `d${n}`));
  await age();
  const baseline = takeBaseline({ root, isGitDirectory: false }, []);
  expect(baseline.directories.length).toBeLessThan(500);
  for (const path of ['.envrc', 'deep/er/.envrc']) writeFileSync(join(root, path), 'b');
  expect(survey(baseline, 100)).toMatchObject({ isComplete: false, risks: [{ path: '.envrc' }] });
  expect(survey(baseline)).toMatchObject({ isComplete: true, risks: [{ path: '.envrc' }, { path: 'deep/er/.envrc' }] });
});

it('has standing all the risky changes that are on disk, and no other', async () => {
  const { during, sh, files, begin } = setUp({ '.envrc': 'mine' });
  const standing = () => standingRisks(files).flatMap(({ risks }) => risks.map(({ path }) => path));
  await during('echo planted >.envrc; mkdir d{1..121}; for d in d*; do echo x >$d/.envrc; done');
  expect(standing()).toHaveLength(122);

  sh('rm -r d? d?? d1[01]? d120; echo mine >.envrc');
  expect(standing()).toEqual(['d121/.envrc']);

  // Nobody concludes this one, as when its monitor is killed.
  await begin('two');
  sh('echo x >mise.toml');
  expect(standing()).toEqual(['mise.toml', 'd121/.envrc']);
});
