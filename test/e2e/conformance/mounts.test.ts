import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FULL } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const AS_ANN =
  'git() { command git -c user.name=Ann -c user.email=ann@example.com -c protocol.file.allow=always "$@"; }';
const SAVE = 'echo KEY=newer >.env.swap && mv .env.swap .env';

describe.each(BACKENDS)('on %s', (backend) => {
  test('a worktree has git, its mounts and its own directories, and not its secrets', async () => {
    const world = new World({ backend });
    const cwd = join(world.home, 'tree');
    const envFile = world.write(join(world.leaHome, 'app.env'), 'KEY=stand-in\n');
    world.configure({
      workspace: { hide: ['.env', 'api/key'], envFile, private: ['node_modules'], mounts: ['~/docs'] },
    });
    await world.onHost(`${AS_ANN}; git init -q; echo 1 >file; git add .; git commit -qm First; git worktree add -q ../tree
      mkdir ../docs ../out; echo read >../docs/page; cd ../tree; mkdir api; echo KEY=real | tee .env >api/key`);
    const run = (script: string) => world.lea(['run', '--mount', '../out:rw', 'bash', '-c', script], { cwd });

    const first = await run(`${AS_ANN}; cat .env api/key ../docs/page; ls ../app
      for step in 'rm .env' 'touch .env' 'touch ../docs/new'; do
        $step 2>/dev/null && echo "could $step"
      done
      touch node_modules/own ../out/made; grep -rhos 'from you: .*' /etc/claude-code
      echo 2 >file; git stash -q && git stash pop -q && git commit -qam Second && git branch b && git branch -qD b &&
        git rebase -qf HEAD~ && git add -f .env`);
    expect(first).toMatchObject({ code: 0, stdout: 'KEY=stand-in\nread\nfrom you: `.env`, `api/key`.\n' });
    expect(first.stderr).toContain(`hidden: .env (${envFile} in its place), api/key; private: node_modules`);
    expect(readdirSync(join(cwd, 'node_modules'))).toEqual([]);
    expect(statSync(join(cwd, 'node_modules')).uid).toBe(world.user.uid);
    expect(readdirSync(join(world.home, 'out'))).toEqual(['made']);
    expect(readFileSync(join(cwd, 'api/key'), 'utf8')).toBe('KEY=real\n');

    await world.onHost(SAVE, { cwd });
    expect((await run('cat .env; ls node_modules')).stdout).toBe('KEY=stand-in\nown\n');
    const after = await world.onHost("git log -1 --format=%s; git status -s; find ../app/.git -name '*.lock'", { cwd });
    expect(after.stdout).toBe('Second\n?? .env\n?? api/\n');
  });

  test('a busy sandbox takes no other mount, and a killed run leaves nothing', FULL, async () => {
    const world = new World({ backend, config: { workspace: { private: ['target'] } } });
    await world.onHost('git init -q; echo KEY=real >.env; mkdir ../docs');
    const busy = await world.occupy();
    expect(await world.inside('cat .env')).toMatchObject({ code: 0, stdout: '' });
    expect((await world.lea(['run', '--mount', '../docs', 'true'])).stderr).toContain('differs from it in --mount');
    busy.child.kill('SIGKILL');
    await busy.done;
    expect((await world.onHost("git status -s; find .git -name '*.lock'")).stdout).toBe('?? .env\n');
    expect(await world.inside('cat .env')).toMatchObject({ code: 0, stdout: '' });
  });

  test('a submodule has git, and a forged .git file mounts nothing', FULL, async () => {
    const world = new World({ backend });
    await world.onHost(`${AS_ANN}; git init -q ../lib; git -C ../lib commit -q --allow-empty -m First
      git init -q; git submodule add -q ~/lib; mkdir ../forged; echo 'gitdir: ../app/.git/modules/lib' >../forged/.git`);
    const script = `${AS_ANN}; git commit -q --allow-empty -m Second && ls -A .. ../.git`;
    const inside = await world.inside(script, { cwd: join(world.workspace, 'lib') });
    expect(inside).toMatchObject({ code: 0, stdout: '..:\n.git\nlib\n\n../.git:\nmodules\n' });
    expect((await world.inside('ls ..', { cwd: join(world.home, 'forged') })).stdout).toBe('forged\n');
  });
});
