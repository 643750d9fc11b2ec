import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import {
  checkMounts,
  outgoingTrees,
  returningTrees,
  taskOf,
  volumeMountsOf,
} from '../../../../src/backends/kubernetes/contents.ts';
import { describeLaunch } from '../../../../src/sandbox/resolve.ts';
import { prepareDirectories } from '../../../../src/sandbox/setup.ts';
import { findTarget } from '../../../../src/sandbox/target.ts';
import { applyAsBranch } from '../../../../src/supervision/tasks/apply.ts';
import { dropTask } from '../../../../src/supervision/tasks/drop.ts';
import { scratch } from '../../support/files.ts';
import { REPOSITORY, userWith } from '../../support/tasks.ts';

type User = ReturnType<typeof userWith>;

const launchOf = ({ caller }: User, task = 'one') => describeLaunch(caller, findTarget(caller, { task }));

/** Copies what would be sent to a directory that stands for the volume. */
async function send(user: User, name = 'one') {
  const launch = launchOf(user, name);
  prepareDirectories(launch, user.caller.paths);
  const trees = await outgoingTrees(launch.plan, taskOf(launch.plan), user.caller);
  const volume = scratch();
  for (const { name, local, sends } of trees) {
    const filter = (path: string) => path === local || (sends?.(relative(local, path)) ?? true);
    cpSync(local, join(volume, name), { recursive: true, verbatimSymlinks: true, filter });
  }
  const stores = readdirSync(join(volume, 'borrowed')).map((key) => join(volume, 'borrowed', key, 'objects'));
  const { env } = user.caller;
  const inPod = (script: string) =>
    execFileSync('bash', ['-ec', script], { cwd: join(volume, 'copy'), env, encoding: 'utf8', stdio: 'pipe' });
  inPod(`find . -name alternates -exec perl -pi -e 's,^/lea,${volume},' {} +`);
  const everything = `GIT_ALTERNATE_OBJECT_DIRECTORIES=${stores.join(':')} git cat-file --batch-all-objects --batch
    grep -rah '' ..`;
  const marks = () => [...new Set(inPod(everything).match(/(SECRET|PUBLIC)-\w+/g))].sort();
  return { inPod, marks, borrowed: trees.find((tree) => tree.name === 'borrowed')?.local ?? '' };
}

test('sends no hidden content that git has, and git works without it', async () => {
  const user = userWith(`
    git init -q ../lib; (cd ../lib; echo SECRET-submodule >.env; ${REPOSITORY}; git rm -q .env; git commit -qm two)
    seq 500 >.env; echo SECRET-committed >>.env; seq 500 >like-it; echo SECRET-linked >values; ${REPOSITORY}
    git branch old; git rm -q --cached .env values; ln -s values .env.local; printf '.env*\\nvalues\\n' >.gitignore
    git -c protocol.file.allow=always submodule -q add ../lib; git add .; git commit -qm two
    echo SECRET-renamed >a-first; git add .; git commit -qm three; git mv a-first .env.b; git commit -qm four
    git rm -q .env.b; git commit -qm five
    echo SECRET-amended >.env; git add -f .env; git commit -qm six; git rm -q --cached .env
    git commit -q --amend --allow-empty -m six
    git switch -qc side; git commit -qm side --allow-empty; git switch -q main; git merge -q --no-ff --no-commit side
    echo SECRET-merged >.env; git add -f .env; git commit -qm merge; git rm -q --cached .env; git commit -qm seven
    echo SECRET-tree >.env; git add -f .env; git tag -am tree tree $(git write-tree); git reset -q
    for n in 1 2; do echo SECRET-stashed$n >.env; echo PUBLIC-stashed$n >note; git stash -qa -- .env note; done
    git gc -q; echo SECRET-unstaged >.env; git add -f .env; git reset -q; echo SECRET-now >.env
    git remote add origin https://ann:SECRET-url@example.com/app; mkdir -p .git/rr-cache/1
    echo SECRET-rerere >.git/rr-cache/1/preimage
    echo PUBLIC-staged >staged; git add staged; git write-tree; echo later >staged`);
  const { target, task } = await user.start();
  const { marks, inPod } = await send(user);
  expect(marks()).toEqual(['PUBLIC-staged', 'PUBLIC-stashed1', 'PUBLIC-stashed2']);

  expect(inPod('git status --short')).toBe('AM staged\n');
  expect(inPod('git log -p --all')).toContain("has stayed on the user's machine");
  inPod(`git diff; git gc -q; git -C lib log -p; git stash -q; git stash pop -q; git commit -qam mine
    git worktree add -q ../other old; git worktree remove --force ../other; git gc -q --prune=now`);
  inPod(`git rev-parse HEAD >${task.copy}/.git/refs/heads/main; cp -R .git/objects/pack ${task.copy}/.git/objects`);
  await applyAsBranch(user.caller, target, 'b');
  expect(user.onHost('git fsck --no-dangling; git show b:staged old:values')).toBe('later\nSECRET-linked\n');
});

test('sends what git tracks, and a run cannot ask for more', async () => {
  const user = userWith(`
    echo PUBLIC-example | tee .env.example >.env.old; echo PUBLIC-tracked >.env.ci; echo SECRET-old >.env
    ${REPOSITORY}; git rm -q .env .env.old; git commit -qm two`);
  const task = await user.start();
  task.withGit(
    `id=$(git rev-parse HEAD~:.env); git tag wanted $id; git update-index --add --cacheinfo 100644,$id,open`,
  );
  task.withGit('git checkout -q HEAD~ .env');
  const { marks, inPod } = await send(user);
  expect(marks()).toEqual(['PUBLIC-example', 'PUBLIC-tracked']);
  expect(inPod('git show HEAD:.env.example HEAD:.env.ci')).toBe('PUBLIC-example\nPUBLIC-tracked\n');

  await user.start('earlier', 'HEAD~');
  expect((await send(user, 'earlier')).marks()).toEqual(['PUBLIC-example', 'PUBLIC-tracked']);
  expect(user.said.join()).toContain('not sent to the cluster: .env');
});

test('sends only the LFS objects of files that are not hidden', async () => {
  const user = userWith(`
    git init -q
    store() {
      id=$(echo $2 | sha256sum | cut -c-64); at=.git/lfs/objects/$(echo $id | sed -E 's,(..)(..).*,\\1/\\2,')
      mkdir -p $at; echo $2 >$at/$id
      printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 11\\n' $id >$1
    }
    store big PUBLIC-lfs; store a.tfstate SECRET-lfs; store /dev/null SECRET-stray
    ${REPOSITORY}; git rm -q a.tfstate; git commit -qm two`);
  await user.start();
  expect((await send(user)).marks()).toEqual(['PUBLIC-lfs']);
});

test('leaves out of the copy what is hidden by now, patches, and the repositories of packages', async () => {
  const user = userWith(
    `printf 'local\\nnode_modules\\n' >.gitignore; echo SECRET-history >old.key; ${REPOSITORY}
    git rm -q old.key; git commit -qm two; mkdir -p local node_modules/a/.git .git/rebase-apply
    echo SECRET-included >local/.env; echo SECRET-later >local/a.key; echo PUBLIC-included >local/b
    echo SECRET-target >local/c; ln -s c local/c.key; echo SECRET-package >node_modules/a/.git/config
    echo PUBLIC-given >../inside; echo SECRET-patch >.git/rebase-apply/0001`,
    'tasks: { include: [local] }\nworkspace: { envFile: ~/inside }\n',
  );
  const { home } = await user.start();
  mkdirSync(join(home, '.cache'));
  writeFileSync(join(home, '.cache/a'), 'SECRET-cache\n');
  writeFileSync(join(home, '.netrc'), 'PUBLIC-login\n');
  writeFileSync(join(user.home, '.config/lea/config.yaml'), 'workspace: { hide: { add: ["**/*.key"] } }\n');
  expect((await send(user)).marks()).toEqual(['PUBLIC-given', 'PUBLIC-included', 'PUBLIC-login']);
});

test('tasks that began alike share their objects, which stay as they are until the last is dropped', async () => {
  const user = userWith(`git init -q ../up; (cd ../up; echo a >a; ${REPOSITORY}; git commit -qm two --allow-empty)
    git clone -q --depth 1 file://$HOME/up .`);
  const [one, two] = [await user.start('one'), await user.start('two')];
  user.onHost('git commit -qm three --allow-empty');
  await user.start('three');
  const [{ borrowed, inPod }, second] = await Promise.all([send(user), send(user, 'two')]);
  expect([second.borrowed, inPod('git log --format=%s')]).toEqual([borrowed, 'two\n']);
  const { ino, ctimeMs } = statSync(borrowed);
  one.withGit('git commit -qm mine --allow-empty');
  expect(statSync((await send(user)).borrowed)).toMatchObject({ ino, ctimeMs });
  await dropTask(user.caller, one.target, true);
  expect(existsSync(borrowed)).toBe(true);
  await dropTask(user.caller, two.target, true);
  expect(existsSync(borrowed)).toBe(false);
});

test("gives each mount a name at the volume's top, and refuses the user's own", async () => {
  const user = userWith(`mkdir ../data; git init -q ../main; (cd ../main; ${REPOSITORY}; git worktree add -q ../app)`);
  const { task } = await user.start();
  const { plan } = launchOf(user);
  const names = volumeMountsOf(plan).map(({ subPath }) => subPath);
  const outside = names.find((name) => /^git-[0-9a-f]+$/.test(name));
  expect(names.toSorted()).toEqual(
    ['agents', 'borrowed', 'copy', outside, 'git-settings', 'home', 'host', 'kube', 'store-pnpm', 'store-yarn'].sort(),
  );
  expect(returningTrees(task).map(({ remote }) => remote)).toEqual(['/lea/volume/copy', `/lea/volume/${outside}`]);

  writeFileSync(join(user.home, '.config/lea/config.yaml'), 'workspace: { mounts: [~/data] }\n');
  expect(() => checkMounts(launchOf(user).plan, task)).toThrow(`cannot mount this machine's files: ${user.home}/data`);
});
