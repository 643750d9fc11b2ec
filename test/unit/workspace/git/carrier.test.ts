import { chmodSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Carrier } from '../../../../src/workspace/git/carrier.ts';
import { keyOf } from '../../../../src/workspace/git/repository.ts';
import { canMount, checkout, ONE_COMMIT, STATE } from '../../support/checkout.ts';

const CLONE = 'git init -q up; cd up; save a; git branch other; cd ..; git clone -q up ws; cd ws';

describe.skipIf(!canMount)('carrying', () => {
  it('brings commits, refs, stashes, HEAD and the index out and in', async () => {
    const { host, inside, play, carry } = await checkout();
    const work = (name: string) => `git switch -qc ${name}; save ${name}; git tag -am v v${name}; git notes add -m n
      echo ${name} >a; git stash -q; echo 1 >s${name}; git add s${name}; echo 1 >n${name}; git add -N n${name}`;
    expect(await play(work('b'))).toBe('');
    expect(host(STATE)).toBe(inside(STATE));
    expect(host('git status --porcelain; git rev-parse --abbrev-ref @{-1}')).toBe(' A nb\nA  sb\nmain');
    host(`git add nb; ${work('c')}`);
    expect(await carry()).toBe('');
    expect(inside(STATE)).toBe(host(STATE));
    expect(inside('git rev-parse --abbrev-ref @{-1}; git fsck --no-dangling 2>&1')).toBe('b');
  });

  it('brings out an upstream, only to a remote of the user, and no other setting', async () => {
    const { host, inside, play, carry } = await checkout(`${CLONE}; git config http.extraHeader secret`);
    await play(`git switch -q other; git switch -qc new; git push -qu origin new; git config core.fsmonitor evil
      git remote add mine ../up; git fetch -q mine; git branch -q --track theirs mine/main; git branch -m other renamed`);
    expect(
      host("git config --local --get-regexp 'branch.*remote|fsmonitor|mine' | sort; git branch -r --list 'mine/*'"),
    ).toBe('branch.main.remote origin\nbranch.new.remote origin\nbranch.renamed.remote origin');
    host('git remote add second https://name:secret@example.com/x');
    await carry();
    expect(inside('git config core.fsmonitor; git remote; grep -c secret .git/config || true')).toBe(
      'evil\nmine\norigin\nsecond\n0',
    );
  });

  it("lets the user's commit win, and keeps the sandbox's", async () => {
    const { host, inside, carry } = await checkout();
    const ours = inside('save b; git rev-parse HEAD');
    const theirs = host('save c; git rev-parse HEAD');
    const kept = /git merge (\S+)/.exec(await carry())?.[1];
    expect(host(`git rev-parse HEAD ${kept}`)).toBe(`${theirs}\n${ours}`);
    expect(inside(STATE)).toBe(host(STATE));
    expect(await carry()).toBe('');
  });

  it('keeps what a run rewrote or deleted, for 90 days', async () => {
    const old = 'refs/lea/replaced/heads/x@2001-01-01-abc';
    const { host, play } = await checkout(
      `${ONE_COMMIT}; git branch b; git tag t; echo 2 >a; git stash -q; git update-ref ${old} HEAD`,
    );
    const [head, stash] = host('git rev-parse HEAD stash').split('\n');
    expect(await play('git commit -q --amend -m new; git branch -qD b; git tag -d t; git stash drop -q')).toMatch(
      /rewrote branch main.*\n.*deleted branch b.*\n.*deleted tag t/,
    );
    expect(
      host("git for-each-ref --format='%(refname:lstrip=3) %(objectname)' refs/lea")
        .replace(/@\S+/g, '')
        .split('\n')
        .sort(),
    ).toEqual([`heads/b ${head}`, `heads/main ${head}`, `stash ${stash}`, `tags/t ${head}`]);
  });

  it('follows a branch into a directory of its own name, and keeps one whose name the user took', async () => {
    const { host, inside, play } = await checkout();
    await play('git branch -m main/next');
    host('git branch x');
    expect(await play('git branch x/y')).toContain('a ref of yours has that name');
    expect(host('git branch')).toBe('* main/next\n  x');
    expect(inside(STATE)).toBe(host(STATE));
  });

  it('lets either side finish a merge, and the sandbox a rebase', async () => {
    const { host, inside, play, carry, carrier } = await checkout(
      `${ONE_COMMIT}; git switch -qc b; save a 2; git switch -q main; save a 3`,
    );
    await play('! git merge b');
    expect(host('git status --porcelain; git merge --abort')).toBe('UU a');
    host('! git rebase b');
    await carry();
    expect(carrier.unfinished()).toEqual([]);
    await play('git add a; git rebase --continue');
    expect(host('git status')).toBe('On branch main\nnothing to commit, working tree clean');
    await play('! git rebase -x false HEAD~');
    expect(host('ls .git')).not.toContain('rebase');
    expect(carrier.unfinished().join()).toContain('A rebase is under way');
    expect(inside(STATE)).toBe(host(STATE));
  });

  it('waits for a lock, and removes only a stale one of the sandbox', async () => {
    const { host, inside, play, carry, carrier, workspace } = await checkout();
    host('touch .git/index.lock');
    expect(await play('save b')).toBe('again');
    await carrier.carry({ isIdle: true });
    host('rm .git/index.lock; git tag t');
    inside('touch .git/refs/tags/t.lock');
    expect(await carry()).toBe('again');
    expect(await carrier.carry({ isIdle: true })).toEqual({ messages: [], again: false });
    expect(inside(STATE)).toBe(host(STATE));
    expect(existsSync(join(workspace, '.git/index.lock'))).toBe(false);
  });

  it('takes back the lock of a lea that was killed', async () => {
    const { host, inside, play, options } = await checkout();
    const draft = `.git/.lea-${keyOf(options.directory).slice(0, 8)}-${Buffer.from('index').toString('hex')}.lock`;
    host(`touch ${draft}; ln ${draft} .git/index.lock`);
    expect(await play('echo 2 >a; git add a')).toBe('');
    expect(host(STATE)).toBe(inside(STATE));
  });

  it('starts no git and writes nothing when nothing has changed', async () => {
    const { options, play, carry, run, top } = await checkout();
    await play('save b');
    await carry();
    const listing = () => run(top, "find ws state -printf '%p %C@\n'");
    const before = listing();
    expect(await new Carrier({ ...options, git: '/missing' }).carry({ isIdle: true })).toEqual({
      messages: [],
      again: false,
    });
    expect(listing()).toBe(before);
  });

  it('carries the rest after a round that was cut short', async () => {
    const { options, host, inside, top, run } = await checkout(
      `${ONE_COMMIT}; git branch old; echo 0 >a; git stash -q`,
    );
    inside(
      'git stash drop -q; git switch -qc b; save b; git branch -qD old; echo 2 >a; git stash -q; echo 1 >c; git add c',
    );
    const wanted = inside(STATE);
    // Each round gets one git further, and what it noted is lost, as when lea is killed.
    const git = join(top, 'failing-git');
    writeFileSync(
      git,
      `#!/bin/sh\ncase "$*" in *" update-ref "*|*" symbolic-ref "*|*" unpack-objects "*) mkdir ${top}/used 2>/dev/null || exit 1;; esac\nexec ${options.git} "$@"`,
    );
    chmodSync(git, 0o755);
    run(top, 'cp -a state/ws/bases saved');
    for (let step = 0; step < 4; step++) {
      await new Carrier({ ...options, git }).carry({ isIdle: true });
      run(top, 'rm -rf used state/ws/bases; cp -a saved state/ws/bases');
    }
    await new Carrier(options).carry({ isIdle: true });
    expect([host(STATE), inside(STATE)]).toEqual([wanted, wanted]);
    host('git fsck');
  });

  it('has git inside ignore hidden files, and names what the settings make git act on', async () => {
    const hidden: string[] = [];
    const setup = `${ONE_COMMIT}; git config core.hooksPath .husky/_; git config include.path ../team.cfg; git config core.fsmonitor ./watch`;
    const { inside, carry, carrier, workspace } = await checkout(setup, { ignored: () => hidden });
    hidden.push(join(workspace, 'a [b]/.env'));
    await carry();
    expect(inside("mkdir 'a [b]'; touch 'a [b]/.env'; git status --porcelain")).toBe('');
    expect(carrier.heldBySettings()).toEqual(['.husky/_', 'team.cfg', 'watch'].map((name) => join(workspace, name)));
    const skips = carrier.watched()[0]?.skips ?? (() => true);
    expect(
      [
        'objects/ab',
        'borrowed',
        'logs/HEAD',
        'modules/x/objects',
        'modules/x/config',
        'logs/refs/stash',
        'refs/heads/objects',
        'index',
      ].filter(skips),
    ).toHaveLength(4);
  });
});
