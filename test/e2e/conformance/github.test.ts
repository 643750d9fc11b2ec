import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { startGitHub, TOKEN } from '../support/github.ts';
import { openTerminal } from '../support/terminal.ts';
import { describeEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

async function arrange(backend: string, github: object = { repositories: ['acme/shop'] }) {
  const hub = await startGitHub();
  const world = new World({ backend, config: { ...hub.config, github } });
  world.write(`${world.home}/.gitconfig`, '[user]\n\tname = Ada Lovelace\n\temail = ada@example.com\n');
  expect((await world.lea(['github', 'login'], { input: `${TOKEN}\n` })).code).toBe(0);
  const said = async (script: string) => (await world.inside(`exec 2>&1; ${script}`)).stdout;
  const keyed = () => hub.seen.filter(({ headers }) => headers.authorization).map(({ line }) => line);
  return { hub, world, said, keyed };
}

describeEach([...BACKENDS, CLUSTER.backend], ['bubblewrap'])('%s', (backend) => {
  test('git clones and pushes, but not to a protected branch', async () => {
    const protectedBranches = ['main', 'release/*'];
    const { hub, said } = await arrange(backend, { repositories: ['acme/shop'], protectedBranches });
    const main = hub.git('acme/shop', 'rev-parse', 'main');
    // The pack is large enough for git to probe first, and the shallow clone adds lines of its own.
    const pushed = await said(`git clone -q --depth 1 git@github.com:Acme/Shop.git . &&
      head -c 3000000 /dev/urandom >big && git add big && git commit -qm big &&
      git push origin HEAD:main; git push origin HEAD:release/1 HEAD:beside; git push origin :main
      git push -q https://github.com/acme/shop HEAD:topic; echo "exit $?"`);
    expect(pushed).toMatch(
      /! \[remote rejected\] +HEAD -> main \(lea refused this push: it changes a protected branch/,
    );
    expect(pushed).toMatch(/! \[remote rejected\] +HEAD -> release\/1 \(lea refused/);
    expect(pushed).toMatch(/! \[remote rejected\] +main \(lea refused/);
    expect(pushed).toContain('exit 0');
    expect(hub.git('acme/shop', 'branch', '--format=%(refname:short)')).toBe('main\ntopic');
    expect(hub.git('acme/shop', 'rev-parse', 'main')).toBe(main);
    expect(hub.git('acme/shop', 'log', '-1', '--format=%an <%ae>', 'topic')).toBe('Ada Lovelace <ada@example.com>');
    expect(hub.seen.map(({ body }) => body)).toContain('0000');

    const zipped = await said(`post() {
        line="${main} ${main} refs/heads/$1"
        printf '%04x%s\\0report-status0000' $((\${#line} + 18)) "$line" | gzip | curl -s --data-binary @- \\
          -H 'content-encoding: gzip' https://github.com/acme/shop/git-receive-pack
      }; post main; post zipped`);
    expect(zipped).toContain('ng refs/heads/main lea refused');
    expect(hub.seen.at(-1).body).toContain('refs/heads/zipped');
    expect(await said('env; git config -l; gh auth token; grep -rh "" /lea/gh .git/config')).not.toContain(TOKEN);
  });

  test('the token goes only to listed repositories, and changes reach a run that is under way', async () => {
    const { hub, world, said, keyed } = await arrange(backend);
    const unlisted = await said(`git clone -q https://github.com/other/public && echo cloned
      git -C public push origin HEAD:topic; git ls-remote https://github.com/acme/secret
      curl -s -d '{"operation":"upload","objects":[]}' https://github.com/other/public.git/info/lfs/objects/batch`);
    expect(unlisted).toContain('cloned');
    expect(unlisted.match(/lea github allow other\/public/g)).toHaveLength(2);
    expect(unlisted).toContain('lea github allow acme/secret');
    expect(keyed()).toEqual([]);

    const run = world.start(['run', '--quiet', 'bash']);
    const sees = async (script: string, text: string) => {
      const from = run.stdout().length;
      run.child.stdin.write(`{ ${script}; } 2>&1 </dev/null\n`);
      await expect.poll(() => run.stdout().slice(from), { timeout: 30_000 }).toContain(text);
    };
    const push = 'git -C secret push origin HEAD:topic';
    await sees('echo ready', 'ready');
    await world.lea(['github', 'allow', 'acme/secret', '--read-only']);
    await sees(`git clone -q https://github.com/acme/secret && ${push}`, 'acme/secret is read-only');
    await world.lea(['github', 'allow', 'acme/secret']);
    await sees(push, '[new branch]');
    await world.lea(['github', 'logout']);
    await sees('git -C secret fetch', 'lea github login');
    await world.lea(['github', 'login'], { input: TOKEN });
    await sees('git -C secret fetch && echo fetched', 'fetched');
    const before = hub.seen.length;
    await world.lea(['egress', 'deny', 'github.com']);
    await sees('git -C secret fetch', 'egress.deny has github.com');
    await sees('gh api user', 'egress.deny has github.com');
    expect(hub.seen).toHaveLength(before);
  });

  test('gh reads and opens a pull request, but does not merge', async () => {
    const { hub, world, said, keyed } = await arrange(backend);
    const output = await said(`gh api repos/acme/shop --jq .heard; gh api repos/other/public --jq .heard
      gh api repos/acme/secret; gh api repos/acme/shop/tarball
      git clone -q git@github.com:acme/shop . && git switch -qc topic && git commit -q --allow-empty -m x &&
      git push -qu origin topic && gh pr create --head topic --title Title --body Body
      gh api repos/acme/shop/issues/7/comments -f body=hello --silent
      gh api graphql -f query='mutation { closeIssue(input: { issueId: "I_2" }) { clientMutationId } }'
      gh api --paginate repos/acme/shop/labels --silent
      gh pr merge 7 --squash; gh api -X PUT repos/acme/shop/pulls/7/merge`);
    expect(output).toContain(`Bearer ${'*'.repeat(TOKEN.length)}\nnothing\n`);
    expect(output).toContain('lea github allow acme/secret');
    expect(output).toContain('a download from codeload.github.com');
    expect(output).toContain('https://github.com/acme/shop/pull/7');
    expect(output).toContain('mergePullRequest is not among the writes');
    expect(output).toContain('the token is added only to reads');
    expect(keyed()).toContain('POST api.github.com/repos/acme/shop/issues/7/comments');
    expect(keyed()).toContain('GET api.github.com/repos/acme/shop/labels?page=2');
    expect(hub.seen.map(({ body }) => body).join()).not.toContain('closeIssue');
    expect(keyed().join()).not.toMatch(/codeload|secret|public/);
    expect(hub.seen.map(({ line, body }) => line + body).join()).not.toMatch(/mergePullRequest|\/merge/);

    hub.seen.length = 0;
    const script = 'git fetch; gh api user; git ls-remote https://github.com/other/public';
    const closed = await world.lea(['run', '--model-only', 'bash', '-c', script]);
    expect(closed.stderr.match(/started with --model-only/g)).toHaveLength(3);
    expect(hub.seen).toEqual([]);
  });
});

test("the image's gh views, searches, edits and downloads, and LFS objects go up and come down", async () => {
  const { hub, world, said } = await arrange('docker');
  world.write('report.txt', 'from the run\n');
  execFileSync('python3', ['-m', 'zipfile', '-c', '../report.zip', 'report.txt'], { cwd: world.workspace });
  hub.stored.set('/artifact?sig=89', (await world.onHost('cat ../report.zip')).bytes());

  const output = await said(`set -e; cd /tmp; git lfs install >/dev/null; git clone -q git@github.com:acme/shop; cd shop
    gh pr view 7 | grep -c OPEN; gh issue view 8 | grep -c 'An issue'
    gh issue list --search 'slow OR stuck' --json number --jq '.[0].number'
    gh pr edit 7 --add-assignee ada --add-reviewer bob; gh pr edit 7 --remove-reviewer bob
    gh run download 1 --dir /tmp/run; cat /tmp/run/*/report.txt
    git lfs track '*.bin' >/dev/null; echo large >a.bin; git add .; git commit -qm a; git push -q origin HEAD:topic >/dev/null
    git clone -qb topic https://github.com/acme/shop /tmp/again; cat /tmp/again/a.bin`);

  expect(output.replace(/^(Locking|Uploading|Remote| {2}\$).*\n/gm, '')).toBe(
    `1\n1\n9\n${'https://github.com/acme/shop/pull/7\n'.repeat(2)}from the run\nlarge\n`,
  );
  const sent = hub.seen.map(({ body }) => body).join();
  for (const words of ['( slow OR stuck )', 'replaceActorsForAssignable', 'requestReviewsByLogin'])
    expect(sent).toContain(words);
  expect(sent).not.toContain('projectCards');
  expect([...hub.stored.values()].map(String)).toContain('large\n');
});

test('the origin counts once it is confirmed on a terminal, and later edits are not followed', async () => {
  const { world, said } = await arrange('bubblewrap', {});
  await said('git init -q && git remote add origin git@github.com:acme/shop.git');
  expect(await said('git ls-remote origin')).toContain('lea github allow acme/shop');

  const terminal = await openTerminal(world, ['run', 'git', 'ls-remote', 'origin']);
  await terminal.sees('token for acme/shop, its origin?');
  await terminal.press('y', 'Enter');
  await terminal.sees(/refs\/heads\/main[\s\S]*exit 0/);

  await world.onHost('git remote set-url origin https://github.com/acme/secret');
  await world.lea(['rm', '--purge']);
  const again = await world.onHost('script -qec "$0 run git fetch" /dev/null');
  expect(again.stdout).toContain('lea github allow acme/secret');
  expect(again.stdout).not.toContain('its origin?');
  expect(JSON.parse((await world.lea(['github', 'status', '--json'])).stdout)).toMatchObject({
    loggedIn: true,
    origin: 'acme/shop',
    repositories: [{ name: 'acme/shop', writable: true }],
  });
});
