import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { outsideGitOf } from '../../../src/workspace/git/worktree.ts';
import { measure } from '../../../src/workspace/snapshots/history.ts';
import { review, type Selection, takeBack } from '../../../src/workspace/snapshots/review.ts';
import { SnapshotStore } from '../../../src/workspace/snapshots/store.ts';
import { scratch } from '../support/files.ts';
import { COMMIT, SCOPE } from '../support/project.ts';

const REPOSITORY = `git init -qb main app; cd app; echo a >a; git add a; ${COMMIT} first`;
const WORKTREE = `${REPOSITORY}; git worktree add -q ../ws`;
const SUBMODULE = `${REPOSITORY}; cd ..; git init -q .; git -c protocol.file.allow=always submodule -q add ./app ws`;
const STATE = 'git status -sb; git log --format=%s 2>/dev/null || true';

/** The workspace `ws`, with a snapshot that is taken after `before`. */
async function setUp(layout: string, before = '') {
  const root = scratch();
  const workspace = join(root, 'ws');
  const env = { PATH: process.env.PATH, HOME: scratch() };
  const sh = (script: string, cwd = workspace) => execFileSync('bash', ['-ec', script], { cwd, env, encoding: 'utf8' });
  sh(layout, root);
  sh(before);
  const store = new SnapshotStore(scratch(), workspace, outsideGitOf(workspace));
  const snapshot = store.add(await store.scan(SCOPE), { id: 'a1', before: 'run', program: 'test' });
  store.close(snapshot);
  const undo = async (choice: Selection) => {
    const selection = { to: 'a1', findGit: () => ({ git: 'git', env }), ...choice };
    return takeBack(store, selection, await review(store, selection));
  };
  return { sh, store, snapshot, undo };
}

test.each([
  ['a linked worktree', WORKTREE, 'echo staged >s; git add s'],
  ['a detached one', WORKTREE, 'git switch -q --detach'],
  ['one on a branch with no commit', WORKTREE, 'git switch -q --orphan empty'],
  ['a submodule', SUBMODULE, ''],
])('--git takes back the commits of %s, and can be taken back', async (_name, layout, before) => {
  const { sh, store, snapshot, undo } = await setUp(layout, before);
  const then = sh(STATE);
  sh(`echo b >b; git add .; ${COMMIT} second; git switch -qc other; echo c >c; git add c`);
  const after = sh(STATE);
  expect(await measure(store, snapshot)).toMatchObject({ refsChanged: true });
  store.sweep();

  const { saved, failures } = await undo({ git: true });

  expect([failures, sh(STATE)]).toEqual([[], then]);
  await undo({ git: true, to: saved });
  expect(sh(STATE)).toBe(after);
});

const CONFLICTING = `git switch -qc c; echo c >a; ${COMMIT} c a; git switch -q ws; echo ws >a; ${COMMIT} ws a`;
const AS_USER = 'git -c user.name=a -c user.email=a@example.com -c core.editor=true';

test('a rebase that had stopped can be continued again, and one that has stopped since is gone', async () => {
  const rebase = `${AS_USER} rebase -q c &>/dev/null || true`;
  const finish = `echo both >a; git add a; ${AS_USER} rebase --continue &>/dev/null; ${STATE}`;
  const { sh, undo } = await setUp(WORKTREE, `${CONFLICTING}; ${rebase}`);
  const finished = sh(finish);
  const { saved } = await undo({ git: true });
  expect(sh('git status -s')).toBe('UU a\n');
  await undo({ git: true, to: saved });
  expect(sh('git status')).not.toContain('rebas');
  await undo({ git: true });
  expect(sh(finish)).toBe(finished);
});

test('a merge that has stopped counts as a change of refs', async () => {
  const { sh, store } = await setUp(WORKTREE, CONFLICTING);
  sh(`${AS_USER} merge c || true`);
  expect((await review(store, {})).refsChanged).toBe(true);
});

test('other refs that have changed count for the run, and are named with what they were', async () => {
  const { sh, store, snapshot } = await setUp(WORKTREE, 'git branch c');
  sh(`git -C ../app ${COMMIT.slice(4)} mine --allow-empty`);
  sh('git -C ../app switch -qc theirs');
  expect(await measure(store, snapshot)).toMatchObject({ refsChanged: false });
  sh('git branch -qD c; git tag v1');
  expect(await measure(store, snapshot)).toMatchObject({ refsChanged: true });
  const was = sh('git rev-parse HEAD').trim();
  expect((await review(store, {})).refsLeft).toEqual([{ name: 'refs/heads/c', was }, { name: 'refs/tags/v1' }]);
});

test.each(['true', 'git switch -q --orphan empty'])(
  'staged content that git has pruned is unstaged, after %s',
  async (start) => {
    const { sh, undo } = await setUp(WORKTREE, `${start}; echo unique >s; git add s`);
    sh('git rm -qf s; git gc -q --prune=now');
    await undo({ git: true });
    expect(sh('git status -s; cat s')).toBe('?? s\nunique\n');
  },
);

test("the replaced tip is kept, and other checkouts' work stays", async () => {
  const { sh, undo } = await setUp(WORKTREE);
  sh(`${COMMIT} second --allow-empty; cd ../app; ${COMMIT} mine --allow-empty`);
  await undo({ git: true });
  expect(sh("git for-each-ref --format='%(subject)' refs/heads refs/lea/replaced")).toBe('mine\nfirst\nsecond\n');
});

test('the branch stays without --git, and when only other paths are chosen', async () => {
  const { sh, store, undo } = await setUp(WORKTREE);
  sh(`echo b >a; ${COMMIT} second a`);
  await undo({});
  await undo({ git: true, paths: ['a'] });
  expect([sh(STATE), (await review(store, {})).refsChanged]).toEqual(['## ws\n M a\nsecond\nfirst\n', true]);
});

test('nothing is undone while another checkout has the branch', async () => {
  const { sh, undo } = await setUp(WORKTREE);
  sh(`echo b >a; ${COMMIT} second a; git switch -qc other; git -C ../app switch -q ws`);
  await expect(undo({ git: true })).rejects.toThrow(/checked out in \S+\/app,/);
  expect(sh('git log -1 --format=%s ws; cat a')).toBe('second\nb\n');
});
