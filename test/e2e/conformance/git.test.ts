import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MONITOR, signal } from '../faults/support/fault.ts';
import { converse, inRepository } from '../support/checkout.ts';
import { messagesModel, startProvider } from '../support/provider.ts';
import { npmRegistry, SYSTEM_CERTIFICATES } from '../support/registries.ts';
import { describeEach } from '../support/tiers.ts';
import { BACKENDS } from '../support/world.ts';

const EVENTUALLY = { timeout: 20_000 };
const LOCAL = '-c protocol.file.allow=always';

describeEach(BACKENDS, ['bubblewrap'])('git on %s', (backend) => {
  test('is whole inside, and its work is on the host when the run ends', async () => {
    const world = await inRepository({ backend }, 'git remote add origin https://user:token@example.org/app');
    const run = await world.inside(`set -e; git config alias.st status; git remote get-url origin
      printf '#!/bin/sh\\necho hook ran\\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; save a 2>&1; rm .git/hooks/pre-commit
      git switch -qc topic; save b; save c; git rebase -q -x true HEAD~2 2>/dev/null; git tag -a v1 -m One; git branch -m feature
      git bisect start HEAD main~ >/dev/null; git bisect run test ! -e b | grep -c 'first bad'; git bisect reset >/dev/null 2>&1
      git worktree add -q /tmp/tree -b aside; (cd /tmp/tree; save d); git worktree remove /tmp/tree
      git replace HEAD HEAD~; git gc -q --prune=now; git replace -d HEAD >/dev/null; git replace main main~
      echo more >>a; git stash -q; echo staged >b; git add b`);
    expect(run).toMatchObject({ code: 0, stdout: 'https://example.org/app\nhook ran\n2\n' });
    const seen =
      await world.onHost(`git for-each-ref --format='%(refname) %(subject)' | grep -v refs/lea | cut -d' ' -f1,2
      git status -sb; git config alias.st; git fsck --no-dangling 2>&1; find .git -name '*.lock'`);
    expect(seen.stdout).toBe(
      'refs/heads/aside d\nrefs/heads/feature c\nrefs/heads/main a\nrefs/stash WIP\nrefs/tags/v1 One\n## feature\nM  b\n',
    );
  });

  test('crosses both ways while a run goes on, and a deleted branch can be got back', async () => {
    const world = await inRepository({ backend }, 'git switch -qc precious; save gem; git switch -q main');
    const shell = await converse(world);
    const last = 'git branch --show-current; git log -1 --format=%s; git status -s';
    await shell.run('save inside');
    await expect.poll(async () => (await world.onHost(last)).stdout, EVENTUALLY).toBe('main\ninside\n');
    await world.onHost('git switch -qc mine; save outside; git gc -q --prune=now');
    await expect.poll(() => shell.run(last), EVENTUALLY).toBe('mine\noutside\n');
    await shell.run('git branch -qD precious');
    const [kept] = /refs\/lea\/[\w/.@-]+\w/.exec((await shell.end()).stderr);
    expect((await world.onHost(`git gc -q --prune=now; git branch; git show ${kept}:gem`)).stdout).toBe(
      '  main\n* mine\ngem\n',
    );
  });

  test('a linked worktree has all of git, and cannot move the branch of another checkout', async () => {
    const world = await inRepository(
      { backend },
      `git clone -q --bare . ../origin.git; git remote add origin ~/origin.git; git push -q origin main:shared; git worktree add -q ../tree`,
    );
    const cwd = join(world.home, 'tree');
    const script = `set -e; git commit -q --allow-empty -m Second; git push -qu origin tree; git switch -q shared; git branch -m renamed
      git config core.hooksPath .husky/_; git update-ref refs/heads/main tree; ls -A ../app; ! git switch main 2>/dev/null`;
    const run = await world.lea(['run', '--mount', '../origin.git:rw', 'bash', '-c', script], { cwd });
    expect(run).toMatchObject({ code: 0, stdout: '.git\n' });
    expect(run.stderr).toContain('refs/lea/sandbox/');
    const seen = await world.onHost(
      `git branch --format='%(refname:short) %(upstream:short) %(subject)'; git config core.hooksPath; git status -s`,
    );
    expect(seen.stdout).toBe('main  file\nrenamed origin/shared file\ntree origin/tree Second\n');
  });

  test('lea undo --git takes back the commits of a linked worktree, on both sides', async () => {
    const world = await inRepository({ backend }, 'git worktree add -q ../tree');
    const lea = (...args: string[]) => world.lea(args, { cwd: join(world.home, 'tree') });
    await lea(
      'run',
      '--snapshot',
      'bash',
      '-c',
      'echo new >new; git add new; git commit -qm Second; git switch -qc other',
    );
    expect((await lea('snapshots')).stdout).toContain("and git's refs");
    expect(await lea('undo', '--git', '--yes')).toMatchObject({ code: 0 });
    const state = 'git status -sb; git log --format=%s';
    expect((await world.onHost(`cd ../tree; ${state}`)).stdout).toBe('## tree\nfile\n');
    expect((await lea('run', 'bash', '-c', state)).stdout).toBe('## tree\nfile\n');
  });

  test('lea undo --git with a path leaves the commits, and names the command that takes them back', async () => {
    const world = await inRepository({ backend });
    await world.lea(['run', '--snapshot', 'bash', '-c', 'echo new >new; git add new; git commit -qm Second']);
    const undone = await world.lea(['undo', '--git', '--yes', 'new']);
    expect(undone).toMatchObject({ code: 0, stderr: expect.stringContaining('lea undo --git .git') });
    expect(/To take this back: lea undo --to \w+ (.*)/.exec(undone.stdout)?.[1]).toBe(`--git ${world.workspace}/new`);
    expect((await world.onHost('git log --format=%s')).stdout).toBe('Second\nfile\n');
    expect(await world.lea(['undo', '--git', '--yes', '.git'])).toMatchObject({ code: 0 });
    expect((await world.onHost('git status -s; git log --format=%s')).stdout).toBe('file\n');
  });

  test("lea undo --git names the branch that it moves, and leaves another worktree's work", async () => {
    const world = await inRepository({ backend });
    await world.onHost('git worktree add -q ../tree');
    await world.lea(['run', '--snapshot', 'bash', '-c', 'echo new >new; git add new; git commit -qm Second']);
    await world.onHost('cd ../tree; git commit -q --allow-empty -m Mine; touch staged; git add staged');
    const { stdout } = await world.lea(['undo', '--git', '--yes']);
    expect(stdout.match(/^\w+ +branch .*/gm)).toEqual([
      expect.stringMatching(/^revert +branch main to [0-9a-f]{12} from [0-9a-f]{12}$/),
    ]);
    const state = 'git status -s; git log --format=%s';
    expect((await world.onHost(`${state}; cd ../tree; ${state}`)).stdout).toBe('file\nA  staged\nMine\nfile\n');
    expect((await world.lea(['run', 'bash', '-c', 'git log --format=%s main tree'])).stdout).toBe('Mine\nfile\n');
  });

  test('lea undo --git ends the rebase that a run has left', async () => {
    const world = await inRepository(
      { backend },
      'git switch -qc c; save same theirs; git switch -q main; save same mine',
    );
    const run = await world.lea(['run', '--snapshot', 'git', 'rebase', 'c']);
    expect(run.stderr).toContain('A rebase is under way');
    expect(await world.lea(['undo', '--git', '--yes'])).toMatchObject({ code: 0 });
    expect((await world.inside('git status')).stdout).toMatch(/^On branch main\nnothing to commit/);
  });

  test('when both sides commit at once, neither commit is lost', async () => {
    const world = await inRepository({ backend });
    const shell = await converse(world);
    await shell.run('(until [ -e go ]; do sleep 0.1; done; save theirs; rm go) &');
    signal(world, MONITOR, 'SIGSTOP');
    await world.onHost('touch go; while [ -e go ]; do sleep 0.1; done; save mine');
    signal(world, MONITOR, 'SIGCONT');
    const [kept] = /refs\/lea\/[\w/.@-]+\w/.exec((await shell.end()).stderr);
    expect((await world.onHost(`git log -1 --format=%s; git log -1 --format=%s ${kept}`)).stdout).toBe(
      'mine\ntheirs\n',
    );
  });

  test('a partial clone works', async () => {
    const world = await inRepository(
      { backend },
      'save file two; git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ../part',
    );
    const cwd = join(world.home, 'part');
    expect(await world.inside('save new', { cwd })).toMatchObject({ code: 0 });
    const seen = await world.onHost('git log -1 --format=%s; git status -s; git fsck --no-dangling', { cwd });
    expect(seen).toMatchObject({ code: 0, stdout: 'new\n' });
  });

  test('submodules, nested repositories and shallow clones work', async () => {
    const world = await inRepository(
      { backend },
      `save second; git clone -q --depth 1 file://$PWD vendor/shallow; git clone -q . ../lib; git ${LOCAL} submodule add -q ~/lib
       echo vendor >.gitignore; git add .; git commit -qm Lib`,
    );
    const run = await world.inside(
      'set -e; (cd lib; save a); (cd vendor/shallow; save b; git fsck); git commit -qam Bump',
    );
    expect(run).toMatchObject({ code: 0, stderr: '' });
    const logs =
      'for place in . lib vendor/shallow; do git -C $place log -1 --format=%s; git -C $place status -s; done';
    expect((await world.onHost(logs)).stdout).toBe('Bump\na\nb\n');
    const inSubmodule = await world.lea(['run', '--workspace', 'lib', 'git', 'commit', '--allow-empty', '-qm', 'Own']);
    expect(inSubmodule.code).toBe(0);
    expect((await world.onHost('git -C lib log -1 --format=%s')).stdout).toBe('Own\n');
  });

  test('a worktree that a run adds is one on the host too, held files and all', async () => {
    const world = await inRepository(
      { backend },
      'save .vscode/tasks.json; echo trees >.gitignore; git add .; git commit -qm Ignore',
    );
    const run = await world.inside(`set -e; git worktree add -q trees/a; (cd trees/a; save one)
      git worktree add -q trees/b; sleep 1; git worktree remove trees/b`);
    expect(run).toMatchObject({ code: 0, stderr: expect.not.stringContaining('accept') });
    expect((await world.onHost('git worktree list | wc -l; cd trees/a; git status -sb')).stdout).toBe('2\n## a\n');
  });

  test('husky installs in a linked worktree, and its hooks run inside alone', async () => {
    const { url, host } = await npmRegistry();
    const world = await inRepository(
      { backend, env: { LEA_EGRESS_ALLOW: host } },
      `save package.json '{}'; git worktree add -q ../tree`,
    );
    const cwd = join(world.home, 'tree');
    world.write(join(cwd, 'ca.crt'), SYSTEM_CERTIFICATES);
    const run = await world.inside(
      `set -e; npm install --silent --registry=${url} --cafile=ca.crt husky@9.1.7; npx husky init
       echo 'echo hook ran' >.husky/pre-commit; sleep 2; save a 2>&1`,
      { cwd },
    );
    expect(run, run.stderr).toMatchObject({ code: 0, stdout: 'hook ran\n' });
    expect((await world.onHost('save b 2>&1; git log --format=%s -2; ls -d .husky', { cwd })).stdout).toBe('b\na\n');
  });

  test.each(['', 'save .claude/settings.json {}'])('claude -w works, after %j', async (setUp) => {
    const command = 'echo made >made; git add made; git commit -qm Made';
    const provider = await startProvider(messagesModel({ name: 'Bash', input: { command, description: 'Commit' } }));
    const world = await inRepository({ backend, agents: true, env: provider.env }, setUp);
    const run = await world.lea(['claude', '-w', 'idea', '-p', 'Commit a file.']);
    expect(run, run.stderr).toMatchObject({ code: 0, stdout: 'All done.\n' });
    expect(run.stderr).not.toContain('lea accept');
    const seen = await world.onHost('cd .claude/worktrees/idea; git log -1 --format=%s; git status -s; cat made');
    expect(seen.stdout).toBe('Made\nmade\n');
  });

  test('history outside the workspace is read only once the user has confirmed it', async () => {
    const world = await inRepository({ backend }, 'git init -q ../private; cd ../private; save diary secret');
    const blob = (await world.onHost('git -C ../private rev-parse HEAD:diary')).stdout.trim();
    await world.inside(`git init -q lib; echo ${world.home}/private/.git/objects >lib/.git/objects/info/alternates`);
    const peek = () => world.inside(`git -C lib cat-file blob ${blob}`);
    expect((await peek()).stdout).toBe('');
    expect((await world.lea(['accept', '--yes'])).stdout).toContain('private/.git/objects');
    expect((await peek()).stdout).toBe('secret\n');
    expect(existsSync(join(world.workspace, 'diary'))).toBe(false);
  });
});
