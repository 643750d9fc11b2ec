import { describe, expect, test } from 'vitest';
import { BACKENDS, World } from '../support/world.ts';

const IDENTITY = 'git config --global user.name Ada; git config --global user.email ada@example.com';

describe.each(BACKENDS)("the user's git settings on %s", (backend) => {
  test('their ignore file, aliases and preferences hold, and a change reaches the next run', async () => {
    const world = new World({ backend });
    world.write(`${world.home}/.config/git/ignore`, 'notes\n');
    world.write(`${world.home}/work`, '[user]\nemail = ada@work.example\n');
    await world.onHost(`${IDENTITY}; git init -qb main; touch notes code
      set -- alias.save 'commit -qm saved' push.autoSetupRemote true commit.gpgSign true github.token made-up
      while (($#)); do git config --global "$1" "$2"; shift 2; done
      git config --global 'includeIf.gitdir:~/app/.path' work`);
    await world.occupy();

    const result = await world.inside(`set -e; git add -A; git save; git show --format='%an %ae' --name-only
      git init -q --bare /tmp/far; git remote add origin /tmp/far; git push -q; git rev-parse --abbrev-ref @{u}
      grep -r made-up "\${GIT_CONFIG_SYSTEM%/*}" || git config --system a.b c 2>/dev/null || echo read-only`);
    expect(result).toMatchObject({ code: 0, stdout: 'Ada ada@work.example\n\ncode\norigin/main\nread-only\n' });

    await world.onHost('git config --global user.name Grace; echo drafts >~/.config/git/ignore');
    const next = await world.inside('git config user.name; git check-ignore notes drafts');
    expect(next.stdout).toBe('Grace\ndrafts\n');
  });

  test('a file that LFS tracks is committed as a pointer', async () => {
    const world = new World({ backend });
    const prepared = await world.onHost(`set -e; ${IDENTITY}; git init -q; git lfs install; git lfs track '*.bin'
      echo first >data.bin; git add -A; git commit -qm first`);
    expect(prepared.code).toBe(0);

    const result = await world.inside('echo second >data.bin; git commit -qam second');

    expect(result).toMatchObject({ code: 0, stderr: '' });
    const { stdout } = await world.onHost('git show HEAD:data.bin; git show HEAD:data.bin | git lfs smudge');
    expect(stdout).toMatch(/^version https:\/\/git-lfs.*\noid sha256:\w+\nsize 7\nsecond\n$/);
  });
});

test("on firejail the user's git settings hold, and their git directory is read-only", async () => {
  const world = new World({ backend: 'firejail' });
  await world.onHost(`${IDENTITY}; git init -q; touch code`);

  const { stdout, stderr } = await world.lea(['run', 'sh', '-c', 'git config user.name; git add code']);

  expect(stdout).toBe('Ada\n');
  expect(stderr).toMatch(/git cannot commit inside.*Read-only file system/s);
});
