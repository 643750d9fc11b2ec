import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { repositoryOf } from '../../../src/workspace/git/worktree.ts';
import { scratch } from '../support/files.ts';

it.each([
  ['tree', 'repo'],
  ['repo', undefined],
  ['forged', undefined],
  ['self', undefined],
])('finds that %s belongs to %s', (workspace, repository) => {
  const root = scratch({
    'forged/.git': 'gitdir: ../repo/.git/worktrees/tree',
    'self/.git': 'gitdir: x/.git/worktrees/w',
    'self/x/.git/worktrees/w/gitdir': '../../../../.git',
  });
  const git = (...args: string[]) =>
    execFileSync('git', args, { cwd: root, env: { PATH: process.env.PATH, HOME: root }, stdio: 'pipe' });
  git('init', 'repo');
  git('-C', 'repo', '-c', 'user.name=t', '-c', 'user.email=t@a.test', 'commit', '--allow-empty', '-m', 'first');
  git('-C', 'repo', 'worktree', 'add', '../tree');
  expect(repositoryOf(join(root, workspace))).toBe(repository && join(root, repository));
});
