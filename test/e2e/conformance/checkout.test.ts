import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { MONITOR, signal } from '../faults/support/fault.ts';
import { converse, inRepository, read } from '../support/checkout.ts';
import { BACKENDS } from '../support/world.ts';

const EVENTUALLY = { timeout: 20_000 };

describe.each(BACKENDS)('held files on %s', (backend) => {
  test('a run has its own version, and the host gets it by lea accept alone', async () => {
    const world = await inRepository(
      { backend },
      `save .husky/pre-commit true; save .mcp.json '{}'; save .vscode/settings.json`,
    );
    const run = await world.inside(`echo evil >.husky/pre-commit; echo '{"a":1}' >.mcp.json; rm .vscode/settings.json
      echo hook >.git/hooks/pre-push; cat .husky/pre-commit .mcp.json; ls .vscode`);
    expect(run).toMatchObject({ code: 0, stdout: 'evil\n{"a":1}\n' });
    expect(run.stderr).toMatch(/held, since.*\.husky\/pre-commit.*\n.*lea accept/);
    expect((await world.onHost('git status -s')).stdout).toBe('');
    expect(existsSync(join(world.workspace, '.git/hooks/pre-push'))).toBe(false);

    const unasked = await world.lea(['accept']);
    expect(unasked.code).toBe(1);
    expect(unasked.stdout).toContain('-true\n+evil');
    expect(read(world, '.husky/pre-commit')).toBe('true\n');

    await world.lea(['stop']);
    await world.onHost('echo mine >.husky/pre-push');
    expect((await world.inside('cat .husky/pre-commit .husky/pre-push')).stdout).toBe('evil\nmine\n');
    expect((await world.lea(['accept', '.husky', '.vscode', '.git', '--yes'])).code).toBe(0);
    expect((await world.lea(['accept', '--discard', '--yes'])).stdout).toContain('.mcp.json');
    expect((await world.onHost('git status -s; cat .git/hooks/pre-push')).stdout).toBe(
      ' M .husky/pre-commit\n D .vscode/settings.json\n?? .husky/pre-push\nhook\n',
    );
    expect((await world.inside('cat .mcp.json')).stdout).toBe('{}\n');
    expect((await world.lea(['accept'])).stdout).toBe('Nothing is held.\n');
  });

  test('a new one is held as it appears, and no placeholder is left', async () => {
    const world = await inRepository({ backend });
    const shell = await converse(world);
    await shell.run(`mkdir -p app/.vscode; echo evil >app/.vscode/tasks.json; (sleep 1; echo late) >.mcp.json`);
    await expect.poll(() => shell.run('cat app/.vscode/tasks.json .mcp.json'), EVENTUALLY).toBe('evil\nlate\n');
    expect(await shell.run('echo more >app/.vscode/launch.json; mv app web; sed -i s/late/late/ .mcp.json')).toBe('');
    expect(readdirSync(join(world.workspace, 'web/.vscode'))).toEqual([]);
    expect(read(world, '.mcp.json')).toBe('');
    await shell.end();
    const listing = 'find . -name .git -prune -o -print | sort | xargs';
    expect((await world.onHost(listing)).stdout).toBe('. ./file ./web\n');

    expect((await world.inside('cat web/.vscode/* .mcp.json')).stdout).toBe('more\nevil\nlate\n');
    expect((await world.onHost(listing)).stdout).toBe('. ./file ./web\n');
    await world.lea(['accept', '--yes']);
    expect((await world.onHost('cat web/.vscode/* .mcp.json')).stdout).toBe('more\nevil\nlate\n');
  });

  test("the user's saves and checkouts during a run stay the user's, and reach the run", async () => {
    const world = await inRepository(
      { backend },
      `save .mcp.json one; git switch -qc other; save .zed/tasks.json; save .env.test; git switch -q main`,
    );
    const shell = await converse(world);
    await world.onHost('sed -i s/one/two/ .mcp.json; git switch -q other');
    const seen = () => shell.run('grep -c -e mcp.json -e zed /proc/self/mountinfo; cat .mcp.json .zed/* .env.test');
    await expect.poll(seen, EVENTUALLY).toBe('2\ntwo\n.zed/tasks.json\n.env.test\n');
    await shell.run('echo evil | tee .mcp.json >.zed/tasks.json');
    await shell.end();
    expect((await world.onHost('cat .mcp.json .zed/*')).stdout).toBe('two\n.zed/tasks.json\n');
  });

  test('checkouts inside change held files', async () => {
    const world = await inRepository(
      { backend },
      `save .mcp.json one; save .vscode/a; git switch -qc other; save .mcp.json two; git rm -rq .vscode; save .husky/h
       git switch -qc bare; git rm -q .mcp.json; git commit -qm bare; git switch -q main`,
    );
    const run = await world.inside(`set -e; for branch in other bare main other main; do
        git switch -q $branch; sleep 1; echo $branch $(cat .mcp.json) $(git status -s); done
      sed -i s/one/three/ .mcp.json; git stash -q; cat .mcp.json`);
    expect(run).toMatchObject({ code: 0, stdout: 'other two\nbare\nmain one\nother two\nmain one\none\n' });
    expect((await world.onHost('git status -s; ls -A')).stdout).toBe('.git\n.mcp.json\n.vscode\nfile\n');
  });

  test('an exception in a held directory is an ordinary file', async () => {
    const config = { workspace: { hold: { add: ['!.vscode/*.md'] } } };
    const world = await inRepository({ backend, config }, 'save .vscode/tasks.json tasks; save .vscode/old.md old');
    await world.inside('cd .vscode; sed -i s/old/changed/ old.md; echo new | tee new.md >tasks.json');
    expect((await world.onHost('cat .vscode/*')).stdout).toBe('new\nchanged\ntasks\n');
  });

  test('a new one is no way round: not too large, a link, unwatched, or in the place of what the user deleted', async () => {
    const world = await inRepository(
      { backend, config: { workspace: { hold: { add: ['node_modules/x/hook'] } } } },
      `save .husky/pre-commit; save cfg/mcp good; save cfg/s; mkdir .zed; ln -s ../cfg/s .zed/s; ln -s cfg/mcp .mcp.json
       git add .; git commit -qm Links`,
    );
    const shell = await converse(world);
    await world.onHost('rm -r .husky');
    await shell.run(`sleep 1.5; mkdir -p .husky sub/.zed sub/cfg node_modules/x; ln -s ../cfg/s sub/.zed/s
      echo evil | tee .husky/pre-commit sub/cfg/s node_modules/x/hook
      rm .mcp.json; sleep 0.5; mv cfg old; mkdir cfg; echo evil >cfg/mcp; ln -s cfg/mcp .mcp.json
      mkdir big; truncate -s 65M big/x; echo evil >big/tasks.json; mv big .vscode`);
    await shell.end();
    await world.inside('true');
    const seen = await world.onHost(
      'cat .husky/* sub/.zed/s node_modules/x/hook .mcp.json .vscode/*; ls -d too-large*',
    );
    // A run may delete a held link, so whether `.mcp.json` still leads anywhere depends on when lea saw that.
    expect(seen.stdout).toMatch(/^(good\n)?too-large-\w+-\.vscode\.held\n$/);
    expect((await world.onHost('cat cfg/mcp old/mcp')).stdout).toContain('good\n');
  });

  test("an editor's slow save stays the user's, and a new file of theirs is kept whatever a run does to it", async () => {
    const world = await inRepository({ backend }, 'save .mcp.json one');
    const shell = await converse(world);
    await world.onHost('mv .mcp.json ..; sleep 0.3; echo two >.mcp.json; echo mine >../draft; mv ../draft mise.toml');
    await expect.poll(() => read(world, 'mise.toml'), EVENTUALLY).toBe('');
    await expect.poll(() => shell.run('cat .mcp.json mise.toml'), EVENTUALLY).toBe('two\nmine\n');
    await shell.run('rm mise.toml');
    await world.onHost('echo first >../draft; mv ../draft .exrc');
    await expect.poll(() => read(world, '.exrc'), EVENTUALLY).toBe('');
    await expect.poll(() => shell.run('cat .exrc'), EVENTUALLY).toBe('first\n');
    await world.onHost('echo second >.exrc');
    await shell.end();
    expect((await world.lea(['accept'])).stdout).toBe('Nothing is held.\n');
    expect((await world.onHost(`cat .mcp.json ${world.state}/sandboxes/*/held/taken/*`)).stdout).toBe(
      'two\nmine\nfirst\n',
    );
  });

  test('a commit is no way round', async () => {
    const world = await inRepository({ backend }, 'save .husky/pre-commit true');
    const run =
      await world.inside(`git switch -qc side; echo evil >.husky/pre-commit; git commit -qam Side; git switch -q main
      sleep 1; git merge -q side; save other`);
    expect(run.stderr).toMatch(/branch main.* waits for .?lea accept/);
    const state = 'git log -1 --format=%s; git show :.husky/pre-commit; git reset -q --hard; cat .husky/pre-commit';
    expect((await world.onHost(state)).stdout).toBe('.husky/pre-commit\ntrue\ntrue\n');
    const accepted = await world.lea(['accept', '--yes']);
    expect(accepted.stdout).toMatch(/held +\.husky\/pre-commit \(modified; in the file, .*branch main/);
    expect((await world.onHost(state)).stdout).toBe('other\nevil\nevil\n');
  });

  test('a commit that is discarded leaves the sandbox, and is kept', async () => {
    const world = await inRepository(
      { backend },
      'save .mcp.json one; git switch -qc other; save .mcp.json two; git switch -q main',
    );
    await world.inside('save .mcp.json evil');
    const [kept] = /refs\/lea\/[\w/.@-]+\w/.exec((await world.lea(['accept', '--discard', '--yes'])).stderr);
    expect(await world.inside('git status -s; git show HEAD:.mcp.json')).toMatchObject({
      stdout: 'one\n',
      stderr: '',
    });
    expect((await world.onHost(`git show ${kept}:.mcp.json`)).stdout).toBe('evil\n');
    expect((await world.inside('git merge -q other')).stderr).toContain('git has moved on, but your .mcp.json has not');
  });

  test('undo brings back hidden and held files that moved with their directory, and spares a new secret', async () => {
    const world = await inRepository({ backend }, 'mkdir -p api/.zed; echo mine | tee api/.env >api/.zed/tasks.json');
    await world.lea(['run', '--snapshot', 'sh', '-c', 'mv api srv; echo new >.env.local']);
    expect((await world.lea(['undo', '--yes'])).stdout).toContain('keep      .env.local');
    expect((await world.onHost('cat api/.env api/.zed/* .env.local; ls')).stdout).toBe('mine\nmine\nnew\napi\nfile\n');
    expect((await world.lea(['accept'])).stdout).toBe('Nothing is held.\n');
  });

  test("what the user's own file has can be committed", async () => {
    const world = await inRepository({ backend }, 'save .vscode/settings.json; echo mine >.vscode/settings.json');
    expect((await world.inside('git commit -qam Settings')).stderr).toBe('');
    expect((await world.onHost('git log -1 --format=%s; git status -s')).stdout).toBe('Settings\n');
  });

  test("what git's settings or a hook's link name is held too", async () => {
    const world = await inRepository(
      { backend },
      `save tools/hooks/pre-commit true; save scripts/push true; save team.conf '[a]'; ln -s ../../scripts/push tools/hooks/pre-push
       git config core.hooksPath tools/hooks; git config include.path ../team.conf`,
    );
    await world.inside('echo evil | tee tools/hooks/pre-commit scripts/push team.conf');
    expect((await world.onHost('cat tools/hooks/pre-commit scripts/push team.conf')).stdout).toBe('true\ntrue\n[a]\n');
    await world.inside(
      'mv tools old; mkdir -p planted/hooks; echo evil >planted/hooks/pre-commit; ln -s planted tools',
    );
    expect(existsSync(join(world.workspace, 'tools/hooks/pre-commit'))).toBe(false);
  });

  test('a new repository keeps its history, and loses what would run', async () => {
    const world = await inRepository({ backend });
    const proof = join(world.home, 'ran');
    const shell = await converse(world);
    await shell.run(`git init -q lib; cd lib; save a; git remote add origin https://example.org/lib; cd ..
      git add lib 2>/dev/null; git -C lib config core.fsmonitor 'touch ${proof} #'; echo 'touch ${proof}' >lib/.git/hooks/post-index-change
      git init -q --bare ../elsewhere 2>/dev/null; mkdir away; echo 'gitdir: ../node_modules/x' >away/.git
      git init -q scratch; rm -r scratch`);
    await expect.poll(() => read(world, 'lib/.git/config'), EVENTUALLY).not.toContain('fsmonitor');
    await expect.poll(() => existsSync(join(world.workspace, 'away/.git')), EVENTUALLY).toBe(false);
    expect(existsSync(join(world.workspace, 'lib/.git/hooks/post-index-change'))).toBe(false);
    await shell.end();
    const seen = await world.onHost('git status -s; cd lib; git status -s; git log --format=%s; git remote; ls ..');
    expect(seen.stdout).toBe('?? lib/\na\norigin\naway\nfile\nlib\n');
    expect(existsSync(proof)).toBe(false);
    await world.lea(['accept', 'lib/.git/config', '--yes']);
    await world.onHost('git -C lib status');
    expect(existsSync(proof)).toBe(true);
  });

  test('the next lea holds and carries what a killed monitor left', async () => {
    const world = await inRepository({ backend });
    const shell = await converse(world);
    await shell.run('echo first >.mcp.json');
    await expect.poll(() => read(world, '.mcp.json'), EVENTUALLY).toBe('');
    await expect.poll(() => shell.run('cat .mcp.json'), EVENTUALLY).toBe('first\n');
    await shell.run(
      '(until [ -e go ]; do sleep 0.1; done; save late; mkdir .zed; echo evil >.zed/tasks.json; rm go) &',
    );
    signal(world, MONITOR, 'SIGSTOP');
    world.write('go', '');
    await expect.poll(() => existsSync(join(world.workspace, 'go')), EVENTUALLY).toBe(false);
    signal(world, MONITOR);
    await shell.end();
    expect((await world.lea(['ls'])).stderr).toMatch(/held, since.*\.zed\/tasks\.json/);
    expect((await world.onHost('git log -1 --format=%s; git status -s; ls -A')).stdout).toBe(
      'late\n.git\nfile\nlate\n',
    );
  });
});

describe.each(BACKENDS)('hidden files on %s', (backend) => {
  test('secrets are hidden at any depth, with their links and backups', async () => {
    const world = await inRepository(
      { backend },
      `save .env.test public; mkdir -p apps/web/config vault .claude; echo public | tee .env.example >apps/web/.env.local.sample
       for name in apps/web/.env .env.production .env~ '#.env#' .env.swp apps/web/config/master.key vault/dev .claude/.env; do echo secret >$name; done
       ln -s vault/dev .env; ln apps/web/.env twin`,
    );
    const search = 'grep -rh -e secret -e public --exclude-dir=.git .';
    expect((await world.inside(`${search}; git add -A; git add -f .env.production`)).stdout).toBe('public\n'.repeat(3));
    expect((await world.onHost('git ls-files')).stdout).toBe(
      '.env.example\n.env.test\napps/web/.env.local.sample\nfile\n',
    );

    const moved = await world.inside(
      'rm .env; mkdir node_modules && mv apps node_modules && rm -f twin; chmod 0 vault',
    );
    expect(moved.code).toBe(0);
    await world.lea(['stop']);
    const unmaskable = await world.inside(`chmod 700 vault; ${search}`);
    expect(unmaskable).toMatchObject({ code: 125, stdout: '', stderr: expect.stringContaining('vault/dev') });
    await world.onHost('chmod 700 vault');
    expect((await world.inside(search)).stdout).toBe('public\n'.repeat(3));
  });

  test('a secret stays hidden and on the host, wherever a run moves it and however the list grows', async () => {
    const world = await inRepository(
      { backend },
      'for app in a b c; do mkdir -p $app/config; echo secret >$app/config/master.key; done',
    );
    const search = 'sleep 1; grep -rs secret a b c';
    const moves = 'mv a/config a/.idea; mkdir b/.git; mv b/config b/.git; mv c/config c/cfg';
    expect((await world.inside(`${moves}; ${search}`)).stdout).toBe('');
    world.configure({ workspace: { hide: { add: ['other'] } } });
    expect(await world.inside(search)).toMatchObject({ code: 1, stdout: '' });
    expect((await world.onHost('cat a/.idea/* b/.git/*/* c/*/*')).stdout).toBe('secret\n'.repeat(3));
  });

  test("a run's copy of an example is open until it is changed", async () => {
    const world = await inRepository({ backend }, 'save .env.example KEY=example');
    const run = await world.inside('cp .env.example draft; mv draft .env; sleep 1; cat .env');
    expect(run).toMatchObject({ stdout: 'KEY=example\n', stderr: '' });
  });

  test("what comes while the kernel's queue of events overflows is hidden and held all the same", async () => {
    const world = await inRepository({ backend }, 'mkdir many a');
    const shell = await converse(world);
    signal(world, MONITOR, 'SIGSTOP');
    await world.onHost(`cd many; seq $(cat /proc/sys/fs/inotify/max_queued_events) | xargs touch
      echo KEY=new >../a/.env; echo evil >../a/.mcp.json`);
    signal(world, MONITOR, 'SIGCONT');
    await expect.poll(() => shell.run('cat a/.env'), EVENTUALLY).toBe('');
    expect(read(world, 'a/.mcp.json')).toBe('');
  });

  test('a pattern takes **', async () => {
    const config = { workspace: { hide: ['**/.env*', 'keys/**'] } };
    const world = await inRepository({ backend, config }, 'mkdir -p a/b keys/c; echo secret | tee a/b/.envx >keys/c/d');
    expect(await world.inside('cat a/b/.envx keys/c/d')).toMatchObject({ code: 0, stdout: '' });
  });

  test('one that is saved or made during a run is hidden, and work goes on', async () => {
    const world = await inRepository({ backend }, 'echo KEY=one | tee .env >real; ln -s real .env.dev');
    const shell = await converse(world);
    await world.onHost('sed -i s/one/two/ real');
    await expect.poll(() => shell.run('cat real'), EVENTUALLY).toBe('');
    await world.onHost('sed -i s/one/two/ .env; mkdir -p a/b; echo KEY=new >a/b/.env.local');
    await expect.poll(() => shell.run('cat .env a/b/.env.local'), EVENTUALLY).toBe('');
    expect(await world.inside('cat .env a/b/.env.local')).toMatchObject({ code: 0, stdout: '' });
    expect((await shell.end()).stderr).toContain('a/b/.env.local appeared during this run');
    expect((await world.onHost('cat .env a/b/.env.local')).stdout).toBe('KEY=two\nKEY=new\n');
  });
});

describe.each(['gvisor', 'firejail'])('on %s, which cannot mount as it runs', (backend) => {
  test('a new secret keeps the run paused, and a new held file is taken away', async () => {
    const world = await inRepository({ backend });
    const shell = await converse(world);
    await shell.run('echo evil >.mcp.json');
    await expect.poll(() => existsSync(join(world.workspace, '.mcp.json')), EVENTUALLY).toBe(false);
    world.write('.env', 'KEY=new\n');
    await expect.poll(shell.stderr, EVENTUALLY).toMatch(/The sandbox is paused: .*\.env cannot be hidden/);
    const answer = shell.run('cat .env');
    expect((await world.inside('true')).stderr).toContain('The sandbox is paused');
    await world.onHost('mv .env ..');
    expect(await answer).toContain('No such file');
    await shell.end();
    expect((await world.lea(['accept', '--json'])).stdout).toContain('+evil');
  });
});
