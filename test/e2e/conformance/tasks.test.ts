import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inRepository, read } from '../support/checkout.ts';
import { messagesModel, startProvider } from '../support/provider.ts';
import { openTerminal } from '../support/terminal.ts';
import { describeEach } from '../support/tiers.ts';
import { CLUSTER, EVERYWHERE, World } from '../support/world.ts';

const inTask = (world: World, name: string, script: string, flags: string[] = [], cwd?: string) =>
  world.lea(['run', '--quiet', '--task', name, ...flags, 'bash', '-ec', script], { cwd });
const tasksOf = async (world: World) => JSON.parse((await world.lea(['tasks', '--json'])).stdout);

describeEach([...EVERYWHERE, CLUSTER].filter(({ backend }) => backend !== 'firejail'))(
  'on $backend, as $who',
  (where) => {
    test('a result that git ignores is not applied, and can be fetched as lea says', async () => {
      const world = await inRepository(where, 'save .gitignore data');
      await inTask(world, 'one', 'mkdir data; echo result >data/a.csv');
      const { code, stderr } = await world.lea(['apply', 'one', 'data/a.csv', '--yes']);
      expect([code, stderr]).toEqual([1, expect.stringContaining('data cannot be applied, since git ignores it')]);
      const copy = /Copy what cannot be applied from (.+)/.exec(stderr)?.[1];
      if (!copy) expect(stderr).toContain('lea run --task one tar -c PATH');
      const fetched = copy
        ? await world.onHost(`cat ${copy}/data/a.csv`)
        : await world.lea(['run', '--task', 'one', 'tar', '-c', 'data']);
      expect(fetched.stdout).toContain('result\n');
    });

    test("a task reaches nothing of the user's, outlasts their gc, and comes back only by apply", async () => {
      const world = await inRepository(
        where,
        `save .gitignore node_modules; git switch -qc doomed; save doomed
      mkdir -p node_modules/a; echo installed >node_modules/a/index.js; echo KEY=1 >.env; echo dirty >file`,
      );
      const first = await inTask(
        world,
        'one',
        `pwd; cat file node_modules/a/index.js; ls -A; grep -c ' ${world.workspace}' /proc/self/mounts
      echo spoilt >node_modules/a/index.js; echo planted >~/planted; echo work >work; git add work; git commit -qm work
      git branch other; git tag v1; ! rm -rf /lea/borrowed/* 2>/dev/null`,
      );
      expect(first).toMatchObject({ code: 0, stderr: '' });
      expect(first.stdout).toBe(
        `${world.workspace}\ndirty\ninstalled\n.git\n.gitignore\ndoomed\nfile\nnode_modules\n1\n`,
      );

      const host =
        await world.onHost(`git for-each-ref --format='%(refname:short)'; git status -s; cat node_modules/a/index.js
      git switch -q main; git branch -qD doomed; git reflog expire --expire=now --all; git gc -q --prune=now; echo later >later`);
      expect(host.stdout).toBe('doomed\nmain\n M file\n?? .env\ninstalled\n');
      const second = await inTask(
        world,
        'one',
        'git fsck --no-progress --no-dangling; git log --format=%s; ! ls later',
      );
      expect(second).toMatchObject({ code: 0, stdout: 'work\ndoomed\n.gitignore\nfile\n' });

      expect((await world.lea(['apply', 'one', '--yes'])).code).toBe(0);
      expect((await world.onHost('git status -s; git log --format=%s')).stdout).toBe(
        ' M file\n?? .env\n?? later\n?? work\n.gitignore\nfile\n',
      );
    });
  },
);

test('Firejail refuses tasks', async () => {
  const result = await inTask(new World({ backend: 'firejail' }), 'one', 'true');
  expect(result).toMatchObject({ code: 125, stderr: expect.stringContaining('firejail backend cannot run tasks') });
});

describe('on bubblewrap', () => {
  const where = { backend: 'bubblewrap' };

  test("a task has the workspace's login, and leaves nothing in another home", async () => {
    const world = new World(where);
    await world.inside('mkdir ~/.claude; echo login >~/.claude/.credentials.json');
    await inTask(world, 'one', 'echo planted | tee ~/.claude/.credentials.json ~/.bashrc >/tmp/planted');
    const look = 'cat ~/.claude/.credentials.json ~/.bashrc /tmp/planted 2>/dev/null || true';
    expect([(await inTask(world, 'two', look)).stdout, (await world.inside(look)).stdout]).toEqual([
      'login\n',
      'login\n',
    ]);
  });

  test('with a shallow clone, a submodule and LFS, in a linked worktree too', async () => {
    const world = await inRepository(
      where,
      `git config --global protocol.file.allow always; git lfs install >/dev/null
      git init -q ~/part; (cd ~/part; save inner); git submodule -q add ~/part part
      git lfs track '*.bin' >/dev/null; git add .; save large.bin content
      git clone -q --depth 1 --recurse-submodules file://$PWD ~/clone; cd ~/clone
      git worktree add -q ../linked; git -C ../linked submodule -q update --init`,
    );
    const look = 'git status -s; git log --oneline | wc -l; cat large.bin part/inner; git -C part log --format=%s';
    const work = `rm large.bin; git checkout -q large.bin; cat large.bin; echo more >new.bin
      (cd part; echo edited >inner; git commit -qam edited); git add .; git commit -qm work`;
    for (const [name, flags] of [
      ['clone', []],
      ['linked', ['--from', 'HEAD']],
    ] as const) {
      const cwd = join(world.home, name);
      const result = await inTask(world, 'one', `${look}\n${work}`, [...flags], cwd);
      expect(result).toMatchObject({ code: 0, stdout: '1\ncontent\ninner\ninner\ncontent\n', stderr: '' });
      const taken = await world.onHost(
        `lea apply one --branch ${name}-work >&2; lea drop one >&2; git merge -q ${name}-work; git submodule -q update --no-fetch
        cat new.bin part/inner; git status -s`,
        { cwd },
      );
      expect(taken.stdout, taken.stderr).toBe('more\nedited\n');
      expect(taken.stderr).toContain('Dropped one.');
    }
  });

  test('apply takes what it showed while the task goes on, and only drop discards work', async () => {
    const world = new World(where);
    const run = await world.occupy(['--task', 'one']);
    await inTask(world, 'one', 'echo shown >a');
    const terminal = await openTerminal(world, ['apply', 'one']);
    await terminal.sees(/added +a\n.*apply this\?/);
    await inTask(world, 'one', 'echo later | tee a >b');
    await terminal.enter('y');
    await terminal.sees('exit 0');
    expect([read(world, 'a'), readdirSync(world.workspace)]).toEqual(['shown\n', ['a']]);
    run.child.stdin.end();
    await run.done;

    world.write('a', 'mine\n');
    const conflict = await world.lea(['apply', 'one', '--yes']);
    expect(conflict).toMatchObject({ code: 1, stderr: expect.stringMatching(/\n {2}a: both sides.*lea sync one/s) });
    const [{ sandbox }] = await tasksOf(world);
    for (const args of [
      ['rm', '--purge', sandbox],
      ['rm', '--purge'],
      ['stop', '--all'],
    ])
      await world.lea(args);
    expect(await world.lea(['--task', 'one', 'undo'])).toMatchObject({ code: 2 });
    expect(await world.lea(['drop', 'one'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/to a, b\n.*--yes/s),
    });
    expect((await inTask(world, 'one', 'cat b')).stdout).toBe('later\n');
    expect((await world.lea(['drop', 'one', '--yes'])).code).toBe(0);
    expect([await tasksOf(world), await world.sandboxes(), readdirSync(join(world.state, 'tasks'))]).toEqual([
      [],
      [],
      [],
    ]);
  });

  test('an apply that is killed midway is finished by the next', async () => {
    const world = new World(where);
    await inTask(world, 'one', 'for n in $(seq 1000 2500); do echo $n >$n; done');
    const killed = await world.onHost(
      `"$0" apply one --yes >/dev/null & until [ -e 1001 ]; do :; done; kill -9 $!; wait`,
    );
    expect(existsSync(join(world.workspace, '2500')), killed.stderr).toBe(false);
    expect((await world.lea(['tasks'])).stderr).toContain('To finish it: lea apply one');
    expect((await world.lea(['apply', 'one'])).stderr).toContain('finished an apply of one');
    expect(readdirSync(world.workspace)).toHaveLength(1501);
    await world.lea(['undo', '--yes']);
    expect(readdirSync(world.workspace)).toEqual([]);
  });
});

test('three tasks of the real Claude Code work at once, while the checkout is edited', async () => {
  const scripts = {
    first: `sed -i '1s/.*/first/' notes`,
    clash: `sed -i '9s/.*/clash/' notes`,
    commit: 'echo new >new && git add new && git commit -qm new',
  };
  const arrived = new Set();
  let release = () => {};
  const edited = new Promise<void>((resolve) => (release = resolve));
  const provider = await startProvider(async (call, response) => {
    const name = /Do the (\w+) job/.exec(call.body)?.[1];
    arrived.add(name);
    await edited;
    messagesModel({ name: 'Bash', input: { command: scripts[name], description: 'Work' } })(call, response);
  });
  const world = await inRepository({ agents: true, env: provider.env }, 'save notes "$(seq 9)"');
  const names = Object.keys(scripts);
  const runs = await Promise.all(
    names.map((name) => world.lea(['--task', name, '--detach', 'claude', '-p', `Do the ${name} job.`])),
  );
  await expect.poll(() => names.every((name) => arrived.has(name)), { timeout: 60_000 }).toBe(true);
  await world.onHost(`sed -i '9s/.*/mine/' notes`);
  expect((await tasksOf(world)).map(({ state }) => state)).toEqual(['working', 'working', 'working']);
  release();
  expect((await world.lea(['wait', ...runs.map(({ stdout }) => stdout.trim())])).code).toBe(0);

  const table = (await world.lea(['tasks'])).stdout;
  expect(table).toMatch(/^first +done +\d+[sm] +1 +\+1 -1 +\d{3} +cleanly$/m);
  expect(table).toMatch(/^clash +done .* conflicts in notes$/m);
  expect((await world.lea(['diff', '--task', 'first'])).stdout).toMatch(/^modified +notes\n(?!.*mine).*-1\n\+first\n/s);
  const host = await world.onHost(
    `lea apply first -y >&2; lea apply commit --branch new >&2; sed -n '1p;9p' notes; git show new:new`,
  );
  expect(host.stdout).toBe('first\nmine\nnew\n');
});
