import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { findRepositories, hookDirectories, readOnlyMounts } from '../../../../src/workspace/git/layout.ts';
import { canMount, checkout, gitEntriesIn, ONE_COMMIT, STATE } from '../../support/checkout.ts';

const UP = 'git init -q up; cd up; save d/x; save e/y; save a; git config uploadpack.allowFilter true; cd ..';
const LINKED = 'git init -q main; cd main; save a; git worktree add -q ../ws; git worktree add -q ../other';
const SUPER = `${UP}; ${ONE_COMMIT}; git submodule -q add ../up lib/sub; git commit -qm sub`;

describe.skipIf(!canMount)('layouts', () => {
  it.each([
    ['a linked worktree', LINKED, 'ws', '.'],
    ['a worktree in the workspace', `${ONE_COMMIT}; git worktree add -q wt`, 'ws', 'wt'],
    ['a submodule', SUPER, 'ws', 'lib/sub'],
    ['a workspace that is a submodule', SUPER, 'ws/lib/sub', '.'],
    ['a separate git directory', 'git init -q --separate-git-dir store ws; cd ws; save a', 'ws', '.'],
    [
      'a worktree within its bare repository',
      `${UP}; git clone -q --bare up b.git; git -C b.git worktree add -q ws main`,
      'b.git/ws',
      '.',
    ],
    [
      'alternates',
      `${UP}; git clone -q --shared up ws; echo ../../../up/.git/objects >ws/.git/objects/info/alternates`,
      'ws',
      '.',
    ],
    ['a shallow clone', `${UP}; git clone -q --depth 1 "file://$PWD/up" ws`, 'ws', '.'],
    [
      'a partial, sparse clone',
      `${UP}; git clone -q --filter=blob:none --sparse "file://$PWD/up" ws; git -C ws sparse-checkout set --sparse-index d`,
      'ws',
      '.',
    ],
    ['SHA-256', 'git init -q --object-format=sha256 ws; cd ws; save a', 'ws', '.'],
    [
      'a split index',
      `${ONE_COMMIT}; save z; git config core.splitIndex true; git update-index --index-version 4 --split-index; save a 2; git rm -q z`,
      'ws',
      '.',
    ],
    ['no commit yet', 'git init -q ws', 'ws', '.'],
  ])('carries both ways with %s', async (_, setup, name, at) => {
    const { host, inside, play, carry } = await checkout(setup, { name });
    expect(await play(`cd ${at}; git switch -qc new; save b; echo 1 >c; git add c`)).toBe('');
    host(`cd ${at}; test "$(git status --porcelain)" = 'A  c'; save f; git fsck`);
    expect(await carry()).toBe('');
    expect(inside(`exec 2>&1; cd ${at}; git gc -q; ${STATE}; git log --format=%s`)).toBe(
      host(`cd ${at}; ${STATE}; git log --format=%s`),
    );
  });

  it('never moves a branch that another checkout has out', async () => {
    const { host, inside, play } = await checkout(LINKED);
    const before = host('git rev-parse main other');
    inside('! git switch main; git worktree prune; ! git switch other');
    expect(await play('save b; git update-ref refs/heads/main HEAD; git update-ref -d refs/heads/other')).toContain(
      'another checkout',
    );
    await play('git symbolic-ref HEAD refs/heads/main');
    expect([host('git rev-parse main other'), inside('git rev-parse main other')]).toEqual([before, before]);
    expect(host('git branch --show-current')).toBe('ws');
  });

  it('follows worktrees that either side adds, moves and removes', async () => {
    const { host, inside, play, carry, carrier, workspace } = await checkout();
    expect(await play('git worktree add -q wt; git worktree add -q ../away; cd wt; save b')).toBe('');
    expect(host('ls .git/worktrees; git branch --list away; cd wt; git status -sb')).toBe('wt\n  away\n## wt');
    expect(carrier.knows(join(workspace, 'wt/.git'))).toBe(true);
    await play('git worktree move wt moved');
    host('git worktree add -q mine; git worktree list | grep moved');
    await carry();
    expect(inside('git -C mine status -sb')).toBe('## mine');
    host('git worktree remove mine');
    await play('git worktree remove moved');
    expect([host('ls .git/worktrees'), inside('ls .git/worktrees')]).toEqual(['', 'away']);
  });

  it("makes the host's side of a submodule that a run initialises, from nothing", async () => {
    const { host, inside, play, start, carry } = await checkout(`${SUPER}; cd ..; mv ws first; git clone -q first ws`);
    expect(
      await play(
        'git submodule -q update --init; cd lib/sub; git config core.fsmonitor evil; git remote set-head origin -d',
      ),
    ).toBe('');
    expect(
      host(
        'git status --porcelain; cd lib/sub; git fsck; git config core.fsmonitor || git log -1 --format=%s origin/main',
      ),
    ).toBe('a');
    host('cd lib/sub; save mine');
    await carry();
    await start();
    expect(inside(`cd lib/sub; ${STATE}`)).toBe(host(`cd lib/sub; ${STATE}`));
  });

  it('copes with a submodule that the user adds, or had put away', async () => {
    const { host, inside, play, start, carry } = await checkout(`${SUPER}; git submodule -q deinit lib/sub`);
    await play('git submodule -q update --init; cd lib/sub; save b');
    expect(host('cd lib/sub; git status --porcelain; git log -1 --format=%s')).toBe('b');
    host('git submodule -q add ../up two');
    expect(await carry()).toContain('from the next start');
    inside('git status');
    await start();
    expect(inside(`cd two; ${STATE}`)).toBe(host(`cd two; ${STATE}`));
  });

  it('brings out what a partial clone fetched without its blobs', async () => {
    const { host, play } = await checkout(
      `${UP}; git clone -q --filter=blob:none "file://$PWD/up" ws; cd up; save later`,
    );
    expect(await play('git fetch -q')).toBe('');
    expect(host('git fsck; git show origin/main:later')).toBe('later');
  });

  it('brings out the LFS objects that are what they are named for', async () => {
    const { host, play } = await checkout();
    const [good = '', bad = ''] = ['good\n', 'other'].map((text) =>
      createHash('sha256')
        .update(text)
        .digest('hex')
        .replace(/(..)(..).*/, 'lfs/objects/$1/$2/$&'),
    );
    const put = (path: string) => `mkdir -p .git/${join(path, '..')}; echo good >.git/${path}`;
    expect(await play(`${put(good)}; ${put(bad)}; save b`)).toContain('is damaged');
    expect(host('cd .git; find lfs -type f')).toBe(good);
  });

  it('mounts nothing for a pointer that a run could have written', async () => {
    const { host, workspace, top, layout, options } = await checkout(
      `${LINKED}; cd ..; ${UP}; git init -q --separate-git-dir store apart`,
    );
    const allowed = layout().outside;
    expect(allowed).toEqual([join(top, 'main/.git')]);
    host(`mkdir w m s l u; cp ../other/.git w; echo gitdir: ${top}/main/.git >m/.git; cp ../apart/.git s; ln -s ${top}/up/.git l/.git
      git init -q alt; printf '%s\n' ${top}/up/.git/objects ${top}/main/.git >alt/.git/objects/info/alternates
      git init -q common; echo ${top}/up/.git >common/.git/commondir
      git init -q --bare fixture.git; git add fixture.git/HEAD; git init -q --bare loose.git`);
    const found = findRepositories(workspace, gitEntriesIn(workspace), allowed);
    const short = (paths: string[]) => paths.map((path) => path.slice(top.length + 1)).sort();
    expect(found.outside).toEqual(allowed);
    expect(short(found.refused.map(({ path }) => path)).map((path) => path.split('/')[1])).toEqual([
      'alt',
      'alt',
      'l',
      'm',
      's',
      'w',
    ]);
    expect(short(found.shared)).toEqual(['ws/common/.git', 'ws/fixture.git']);
    expect(short(readOnlyMounts(found).map(({ source }) => source))).toEqual([
      'main/.git',
      'ws/.git',
      'ws/alt/.git',
      'ws/loose.git',
    ]);
    expect(hookDirectories(found, options.directory)).toHaveLength(3);
    expect(findRepositories(workspace, [join(workspace, '.git')], []).repositories).toEqual([]);
  });
});
