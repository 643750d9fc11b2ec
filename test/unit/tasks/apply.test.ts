import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { findTarget } from '../../../src/sandbox/target.ts';
import { acceptWaiting, discardWaiting, listWaiting } from '../../../src/supervision/accept.ts';
import { applyAsBranch, applyPreviewed, syncTask } from '../../../src/supervision/tasks/apply.ts';
import { dropTask, lossesOf } from '../../../src/supervision/tasks/drop.ts';
import { listTasks } from '../../../src/supervision/tasks/list.ts';
import { Files } from '../../../src/workspace/tasks/files.ts';
import { leadsOut } from '../../../src/workspace/tasks/links.ts';
import { pathsOf, REPOSITORY, userWith } from '../support/tasks.ts';

const lines = (...changed: string[]) => [changed[0] ?? 1, 2, 3, 4, 5, 6, 7, 8, changed[1] ?? 9].join('\n');
const waitingFor = (user) => listWaiting(user.caller, findTarget(user.caller, {}), []);

test("merges beside the user's edits, and a second apply brings only what is new", async () => {
  const user = userWith(`for f in both moved tool; do seq 9 >$f; done; echo x >>moved; chmod 600 tool
    mkdir -p old/er was-dir; touch old/er/a was-dir/a was-file`);
  const task = await user.start();
  task.inside(`sed -i 1s/1/task/ both; mv moved renamed; chmod 4777 tool; rm -r old was-dir was-file
    echo f >was-dir; mkdir was-file; echo d >was-file/a; ln -s both link; echo odd >$'caf\\xe9'`);
  user.onHost('sed -i 9s/9/user/ both moved tool; echo mine >mine');
  expect(await listTasks(user.caller, user.workspace)).toMatchObject([
    { changes: { added: 5, removed: 1, conflicts: [] } },
  ]);

  expect((await task.apply()).outcome).toBe('applied');
  expect(user.onHost(`cat $'caf\\xe9'; rm $'caf\\xe9'; ls`)).not.toMatch(/^old$/m);
  expect(user.files()).toEqual({
    ...{ both: lines('task', 'user'), renamed: `${lines('1', 'user')}\nx`, tool: lines('1', 'user') },
    ...{ mine: 'mine', link: '-> both', 'was-dir': 'f', 'was-file/a': 'd' },
  });
  expect(statSync(join(user.workspace, 'tool')).mode & 0o7777).toBe(0o700);

  user.onHost('sed -i 1s/task/reworded/ both');
  expect((await task.apply()).outcome).toBe('nothing');
  task.inside('echo more >more');
  expect(pathsOf((await task.apply()).changes)).toEqual(['more']);
  expect(user.files().both).toBe(lines('reworded', 'user'));
});

test('takes some paths, and leaves the rest to apply', async () => {
  const user = userWith('');
  const task = await user.start();
  task.inside('mkdir src; touch src/a src2 b');
  await task.apply('src');
  expect([Object.keys(user.files()), pathsOf((await task.diff()).changes)]).toEqual([['src/a'], ['b', 'src2']]);
  await expect(task.apply('scr')).rejects.toThrow('has no scr');
});

test('takes what it previewed and what a diff showed, whatever the task has done since', async () => {
  const user = userWith('');
  const task = await user.start();
  task.inside('echo seen >a; echo seen >b');
  await task.diff();
  task.inside('echo later >a; echo later >b; echo later >c');
  await task.diff('b');
  const preview = await task.preview();
  task.inside('echo latest >b');
  expect(await applyPreviewed(user.caller, task.target, preview)).toMatchObject({ later: ['a', 'c'] });
  expect(user.files()).toEqual({ a: 'seen', b: 'later' });
  await expect(applyPreviewed(user.caller, task.target, preview)).rejects.toThrow('changed since the preview');
  await task.apply();
  expect(user.files()).toEqual({ a: 'later', b: 'latest', c: 'later' });
});

test('a conflict changes nothing, and a sync brings it into the task until that is resolved', async () => {
  const user = userWith(`seq 9 >text; printf 'a\\0' >binary; echo a >deleted; echo a >other`);
  const task = await user.start();
  task.inside(
    `sed -i 1s/1/task/ text; printf 'task\\0' >binary; echo task >deleted; echo task >added; mkdir way; touch way/a fine`,
  );
  user.onHost(
    `sed -i 1s/1/user/ text; printf 'user\\0' >binary; rm deleted; echo user | tee added way >other; echo K=1 >.env`,
  );
  const before = user.files();
  const { outcome, conflicts } = await task.apply();
  expect([outcome, pathsOf(conflicts)]).toEqual(['conflict', ['added', 'binary', 'deleted', 'text', 'way/a']]);
  expect(user.files()).toEqual(before);

  expect((await syncTask(user.caller, task.target)).updated).toEqual(['other']);
  expect(task.files()).toMatchObject({ other: 'user', 'binary.checkout': 'user\0', 'deleted.checkout': '' });
  expect(task.files().text).toMatch(/^<{7} task\ntask\n.*user\n>{7} checkout/s);
  expect(task.files()['.env']).toBeUndefined();
  expect(pathsOf((await task.apply()).conflicts)).toEqual(['added', 'binary', 'deleted', 'text', 'way']);
  await expect(syncTask(user.caller, task.target)).rejects.toThrow('still has a conflict');

  task.inside('seq 9 | sed 1s/1/both/ >text; echo both >added; rm *.checkout');
  await task.apply();
  expect(user.files()).toEqual({ ...task.files(), '.env': 'K=1' });
});

test("an undo takes back the apply and none of the user's other work, which can then be applied again", async () => {
  const user = userWith(`seq 9 >a; mkdir old; echo b >old/b; echo c >c; ${REPOSITORY}`);
  const task = await user.start();
  task.inside('sed -i 1s/1/task/ a; rm -r old; mkdir new; echo n >new/n; echo {} >.mcp.json');
  user.onHost('sed -i 9s/9/user/ a');
  await task.apply();
  user.onHost('echo later >c; echo mine >new/mine');
  await user.undo();
  expect(user.files()).toEqual({ a: lines('1', 'user'), 'old/b': 'b', c: 'later', 'new/mine': 'mine' });
  expect(await waitingFor(user)).toEqual([]);
  expect(pathsOf((await task.diff()).changes)).toEqual(['.mcp.json', 'a', 'new/n', 'old/b']);
  await expect(dropTask(user.caller, task.target, false)).rejects.toThrow('not applied');
});

test.each(['finished', 'undone'])('an apply that is cut short can be %s', async (way) => {
  const user = userWith('seq 9 >a; seq 20 >moved');
  const task = await user.start();
  task.inside('sed -i 1s/1/task/ a; mv moved renamed');
  user.onHost('sed -i 9s/9/user/ a; echo user >>moved');
  const before = user.files();
  const { write } = Files.prototype;
  vi.spyOn(Files.prototype, 'write').mockImplementationOnce(function (edits) {
    write.call(this, edits.slice(0, 2));
    throw new Error('killed');
  });
  await expect(task.apply()).rejects.toThrow('killed');
  vi.restoreAllMocks();
  expect(Object.keys(user.files())).toEqual(['a']);

  if (way === 'undone') {
    // Its process lives on here.
    user.onHost(`sed -i 's/"pid":[0-9]*/"pid":4000000/' ~/.local/state/lea/sandboxes/*/snapshots/*.json`);
    await user.undo();
    expect(user.files()).toEqual(before);
  }
  await task.apply();
  expect(user.files()).toEqual({ a: lines('task', 'user'), renamed: before.moved });
});

describe('what the host would run', () => {
  test('waits for lea accept, which outlasts the task', async () => {
    const user =
      userWith(`mkdir -p tools/hooks .vscode; echo a >tools/commit.sh; seq 9 >.vscode/settings.json; ${REPOSITORY}
      git config core.hooksPath tools/hooks; ln -s ../../tools/commit.sh .git/hooks/pre-commit`);
    const task = await user.start();
    task.inside(`echo x | tee tools/hooks/run tools/commit.sh .mcp.json >plain; sed -i 1s/1/task/ .vscode/settings.json
      mkdir -p bare/objects .lockfamily; touch bare/HEAD bare/config bare/objects/x .lockfamily/up.json`);
    const before = user.files();
    await task.apply();
    expect(user.files()).toEqual({ ...before, plain: 'x' });

    task.inside('sed -i 2s/2/again/ .vscode/settings.json');
    await syncTask(user.caller, task.target);
    expect((await task.apply()).held).toEqual(['.vscode/settings.json']);
    await dropTask(user.caller, task.target, false);
    user.onHost('sed -i 9s/9/user/ .vscode/settings.json');
    const waiting = await waitingFor(user);
    const isWanted = ({ path }) => path.startsWith('.vscode');
    await acceptWaiting(user.caller, findTarget(user.caller, {}), waiting.filter(isWanted));
    await discardWaiting(
      user.caller,
      findTarget(user.caller, {}),
      waiting.filter((one) => !isWanted(one)),
    );
    expect(waiting).toHaveLength(8);
    expect(user.files()).toEqual({
      ...before,
      plain: 'x',
      '.vscode/settings.json': lines('task', 'user').replace('2', 'again'),
    });
    expect(existsSync(task.task.store.directory)).toBe(false);
  });

  test('is not run by any command, and no git directory comes back', async () => {
    const user = userWith(`seq 9 >a; ${REPOSITORY}`);
    const task = await user.start();
    task.withGit(`sed -i 1s/1/task/ a; echo '* filter=x merge=x diff=x' >.gitattributes; git add .; git commit -qm two
      git init -q nested; mkdir .GIT; touch .GIT/config nested/file; mkfifo pipe nested/.gitignore
      for d in . nested; do for key in core.fsmonitor filter.x.clean filter.x.smudge merge.x.driver diff.x.textconv; do
        git config -f $d/.git/config $key 'touch ${user.home}/ran'; done; done`);
    user.onHost('sed -i 9s/9/user/ a');
    await listTasks(user.caller, user.workspace);
    await applyAsBranch(user.caller, task.target, 'b');
    await syncTask(user.caller, task.target);
    await task.apply();
    await dropTask(user.caller, task.target, false);
    expect(existsSync(join(user.home, 'ran'))).toBe(false);
    expect(Object.keys(user.files())).toEqual(['.gitattributes', 'a', 'nested/file']);
    expect(readdirSync(join(user.workspace, 'nested'))).toEqual(['file']);
  });
});

describe('links', () => {
  test("nothing is read or written through one, and none of the task's leads out", async () => {
    const user = userWith(
      'mkdir ~/outside swapped; echo secret >~/outside/key; echo a >swapped/key; ln -s ~/outside mine',
    );
    const task = await user.start();
    task.inside(
      `rm -r swapped; ln -s ~/outside swapped; ln -s mine/key by-mine; ln -s .git/config git; mkdir later; touch later/a`,
    );
    user.onHost('ln -s ~/outside later');
    expect(JSON.stringify(await task.diff())).not.toContain('secret');
    expect(pathsOf((await task.apply()).conflicts)).toEqual(['later/a']);
    user.onHost('rm later');
    expect(pathsOf((await task.apply()).leftOut)).toEqual(['by-mine', 'git', 'swapped']);
    expect(Object.keys(user.files())).toEqual(['later/a', 'mine']);
    expect(readdirSync(join(user.home, 'outside'))).toEqual(['key']);
  });

  test.each([
    [false, { 'a/link': '../b' }],
    [false, { 'a/link': '/app/b' }],
    [false, { 'a/link': './../c/d', c: 'a' }],
    [true, { 'a/link': '../../app/b' }],
    [true, { 'a/link': '/application' }],
    [true, { 'a/link': 'b/../c' }],
    [true, { 'a/link': '../c/d', c: '.', d: '..' }],
    [true, { 'a/link': 'link' }],
    [true, { 'a/link': '../.GIT' }],
  ])('leading out is %s of %j', (verdict, links) => {
    expect(leadsOut('/app', 'a/link', (path) => links[path])).toBe(verdict);
  });
});

test("--branch brings the task's commits after the host's gc, and moves no branch of the user's", async () => {
  const user = userWith(`echo a >a; ${REPOSITORY}; git switch -qc doomed; echo b >b; git add b; git commit -qm doomed`);
  const task = await user.start();
  const branch = (name: string) => applyAsBranch(user.caller, task.target, name);
  await expect(branch('b')).rejects.toThrow('has made no commit');
  user.onHost('git switch -q main; git branch -qD doomed; git reflog expire --expire=now --all; git gc -q --prune=now');
  task.withGit('echo c >c; echo {} >.mcp.json; git add .; git commit -qm mine; echo d >d');
  expect(user.onHost('git for-each-ref --format="%(refname)"')).toBe('refs/heads/main\n');

  expect(await branch('b')).toMatchObject({
    repositories: [{ commits: [{ subject: 'mine' }, { subject: 'doomed' }], unaccepted: ['.mcp.json'] }],
    uncommitted: ['d'],
  });
  expect([user.files(), user.onHost('git fsck --strict; git status -s; git show b:b')]).toEqual([{ a: 'a' }, 'b\n']);
  expect(await lossesOf(user.caller, task.target)).toEqual(['changes that were not applied, to d']);
  await expect(branch('main')).rejects.toThrow('checked out');
  user.onHost('git branch other');
  await expect(branch('other')).rejects.toThrow('already');

  task.withGit('git add d; git commit -qm more');
  expect((await branch('b')).repositories[0].commits).toMatchObject([{ subject: 'more' }]);
  expect(await lossesOf(user.caller, task.target)).toEqual([]);
  task.withGit('echo e >a; git stash -q');
  expect(await lossesOf(user.caller, task.target)).toEqual(['commits that you lack, in stash']);
});

test('a damaged task spoils only its own row, and dropping one takes nothing from another', async () => {
  const user = userWith('seq 9 >a');
  const [one, two, three] = [await user.start('one'), await user.start('two'), await user.start('three')];
  two.inside('sed -i 1s/1/task/ a');
  user.onHost(`sed -i 9s/9/user/ a; echo >${one.task.progress}`);
  expect(await listTasks(user.caller, user.workspace)).toMatchObject([
    { changes: null, problem: expect.stringContaining('damaged') },
    { changes: { files: 1 } },
    { changes: { files: 0 } },
  ]);
  await expect(dropTask(user.caller, one.target, false)).rejects.toThrow('cannot read');
  await dropTask(user.caller, one.target, true);
  await dropTask(user.caller, three.target, false);
  await two.apply();
  expect(user.files().a).toBe(lines('task', 'user'));
  expect([one.task.directory, one.home].filter(existsSync)).toEqual([]);
});

test.each(['--again', 'a sync'])(
  'applied work that the user has thrown away is not lost, and comes back by %s',
  async (way) => {
    const user = userWith(`seq 9 >a; seq 9 >kept; ${REPOSITORY}`);
    const task = await user.start();
    task.inside('sed -i 1s/1/task/ a kept; echo new >new');
    user.onHost('sed -i 9s/9/user/ a');
    await task.apply();
    user.onHost('git checkout -q a; rm new; sed -i 1s/task/reworded/ kept');
    expect((await task.apply()).outcome).toBe('nothing');
    expect(user.said.at(-1)).toMatch(/no longer in your files: a, new; .*--again/);
    expect(await lossesOf(user.caller, task.target)).toEqual(['changes that your files no longer have, to a, new']);

    if (way === 'a sync') await syncTask(user.caller, task.target);
    await (way === 'a sync' ? task.apply() : task.applyAgain());
    expect(user.files()).toEqual({ a: lines('task'), kept: lines('reworded'), new: 'new' });
  },
);

test("a branch's work is safe while a ref has it, and applied once it is merged", async () => {
  const user = userWith(`echo a >a; ${REPOSITORY}`);
  const task = await user.start();
  task.withGit('echo task >a; git commit -qam task');
  await applyAsBranch(user.caller, task.target, 'b');
  const tip = user.onHost('git rev-parse b; git branch -qD b').trim();
  expect(await lossesOf(user.caller, task.target)).toEqual(['changes that were not applied, to a']);
  user.onHost(`git merge -q ${tip}; echo later >a`);
  expect([(await task.diff()).changes, await lossesOf(user.caller, task.target)]).toEqual([[], []]);
  task.withGit('git worktree add -q --detach ~/elsewhere');
  expect(await lossesOf(user.caller, task.target)).toEqual([`worktrees of its own, at ${user.home}/elsewhere`]);
});

test('ignored files that a task has written count as its work, unless they are dependencies or caches', async () => {
  const user =
    userWith(`printf '%s\\n' build tmp vendor .mypy_cache '*.pyc' '*.log' given >.gitignore; echo given >.worktreeinclude
    mkdir vendor; echo mine | tee given vendor/lib; ${REPOSITORY}`);
  const task = await user.start();
  task.inside('sleep 0.02; mkdir -p build .mypy_cache tmp/node_modules; touch .mypy_cache/a tmp/node_modules/a b.pyc');
  expect(await lossesOf(user.caller, task.target)).toEqual([]);
  task.inside('echo 1 >build/report.pdf; echo 2 >train.log; echo more | tee -a given vendor/lib');
  const loss = `files of its own that git ignores, in ${task.target.task.copy}: build/, given, train.log, vendor/`;
  expect(await lossesOf(user.caller, task.target)).toEqual([loss]);
  expect((await task.apply()).leftOut).toEqual(
    ['build', 'given', 'train.log', 'vendor'].map((path) => ({ path, why: 'git ignores it' })),
  );
});

test("a task's stash does not take the user's uncommitted work from them", async () => {
  const user = userWith(`echo a >a; echo b >b; ${REPOSITORY}; echo mine | tee -a a untracked >named; seq 20 >moved`);
  const task = await user.start();
  task.withGit('mv moved ~; git stash -uq; mv ~/moved renamed; rm b');
  expect(pathsOf((await task.apply()).leftOut)).toEqual(['a', 'named', 'untracked']);
  expect(user.said).toEqual([expect.stringContaining('has stashed changes')]);
  await task.apply('named');
  expect(user.files()).toEqual({ a: 'a\nmine', untracked: 'mine', renamed: expect.any(String) });
});

test("a sync follows the task's renames", async () => {
  const user = userWith('seq 9 >old');
  const task = await user.start();
  task.inside('mv old new; sed -i 1s/1/task/ new');
  user.onHost('sed -i 9s/9/user/ old');
  expect(await syncTask(user.caller, task.target)).toEqual({ updated: ['new'], deleted: [], conflicts: [] });
  await task.apply();
  expect(user.files()).toEqual({ new: lines('task', 'user') });
});
