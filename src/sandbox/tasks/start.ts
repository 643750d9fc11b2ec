import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { DiskFull, isDiskFull, LeaError } from '../../errors.ts';
import { some } from '../../policy/text.ts';
import { tokensOf } from '../../supervision/usage.ts';
import { parentOf } from '../../system/names.ts';
import { statusAt } from '../../workspace/listing.ts';
import type { Tree } from '../../workspace/snapshots/format.ts';
import { Objects } from '../../workspace/snapshots/objects.ts';
import { checkOut, type Head, setHeads } from '../../workspace/tasks/commit.ts';
import { removeCopy, writeTree } from '../../workspace/tasks/copy.ts';
import { copyExtras } from '../../workspace/tasks/extras.ts';
import { writeOutset } from '../../workspace/tasks/outset.ts';
import { memoryOf, writeProgress } from '../../workspace/tasks/progress.ts';
import { copyRepositories, inwardOnly, sidesFor, tipsOf } from '../../workspace/tasks/repositories.ts';
import type { Task } from '../../workspace/tasks/store.ts';
import { sweep } from '../../workspace/tasks/sweep.ts';
import { rememberCopy, State, scanWork } from '../../workspace/tasks/trees.ts';
import { checkOutside } from '../checkout/rules.ts';
import { ensureHome } from '../home.ts';
import type { Launch } from '../resolve.ts';
import type { Caller } from '../target.ts';
import { ENV, privateSource } from '../view.ts';
import { UsersCheckout } from './checkout.ts';
import { withTasks } from './store.ts';
import { noteWorkspace } from './workspaces.ts';

const PATIENCE_MS = 3_000;

/** Makes the task and its home, unless they are there. */
export async function ensureTask(caller: Caller, launch: Launch, task: Task, from: string | undefined): Promise<void> {
  const origin = task.origin();
  if (origin && from !== undefined && from !== origin.from) {
    const fix = `Leave out --from to continue it, or give another name. To start it again: lea drop ${task.name}`;
    throw new LeaError(`The task ${task.name} exists, and did not start from ${from}.`, fix);
  }
  if (origin && existsSync(launch.files.home)) return;
  const slow = setTimeout(() => caller.report.note(`copying the workspace for ${task.name}`), PATIENCE_MS);
  try {
    await withTasks(caller, task.store, async () => {
      if (!task.exists) await create(caller, launch, task, from);
      await ensureHome(caller, launch);
    });
  } catch (error) {
    throw isDiskFull(error) ? new DiskFull(task.directory) : error;
  } finally {
    clearTimeout(slow);
  }
}

async function create(caller: Caller, launch: Launch, task: Task, from: string | undefined): Promise<void> {
  const users = new UsersCheckout(caller, launch, launch.resolved);
  checkOutside(caller, launch, users.layout.outside);
  // What a start that was killed has left.
  removeCopy(task.directory);
  mkdirSync(task.directory, { recursive: true, mode: 0o700 });
  try {
    noteWorkspace(caller.paths, launch);
    await fill(caller, launch, task, users, from);
  } catch (error) {
    // It may be what led to a damaged copy of a file.
    rmSync(task.store.seen, { force: true });
    sweep(task.store);
    throw error;
  }
}

async function fill({ report }: Caller, launch: Launch, task: Task, users: UsersCheckout, from: string | undefined) {
  const { view, host, isHidden } = users;
  const { workspace } = view;
  const objects = new Objects(task.store.objects);
  const excludes = await users.excludes();
  const checkout = await users.scan(task.store, objects, excludes);
  let [tree, heads]: [Tree, Head[] | undefined] = [checkout, undefined];
  if (from === undefined) await writeTree(objects, checkout, task.copy);
  else {
    const written = await checkOut(task, users.layout, host, from);
    if (written.missing.length > 0)
      report.warn(`not fetched, so the task lacks the content of ${some(written.missing)}`);
    heads = written.heads;
    tree = await scanWork(task.copy, objects, { excludes, repositories: [], isHidden, startedWith: () => true });
  }
  const start = new State(objects, tree);

  const hasRepository = (path: string) =>
    heads?.some(({ root }) => relative(workspace, root) === parentOf(path)) ?? start.folders.has(parentOf(path));
  const layout = users.checkout.layout(users.found.filter(hasRepository));
  for (const message of await copyRepositories(task, layout, host)) report.warn(message);
  if (heads) setHeads(task, layout, heads);

  const own = new Map(view.private.map((name) => [name, privateSource(users.files, name)]));
  const gaps = checkout.gaps.filter(
    ({ path }) => !users.layout.repositories.some(({ common }) => common === join(workspace, path)),
  );
  const { include } = launch.resolved.settings.tasks;
  const unread = await copyExtras({ workspace, gaps, include, own, isHidden }, task.copy, start);
  if (unread.length > 0) report.warn(`not copied, since it cannot be read: ${some(unread)}`);
  const env = statusAt(join(task.copy, ENV)) ? undefined : view.envContent;
  if (env) writeFileSync(join(task.copy, ENV), env, { flag: 'wx' });
  writeOutset(task, sidesFor(task, layout, inwardOnly(task, host)), { ...users.secrets, given: env ? [ENV] : [] });

  const base = objects.putValue(tree);
  await rememberCopy(task.copy, tree, memoryOf(task, base));
  writeProgress(task, { version: 1, tree: base, applied: [], applies: [], conflicts: [], branches: [] });
  // A task that was dropped has left its log under the same name.
  const tokensBefore = tokensOf(launch.files);
  const tips = tipsOf(task, layout);
  task.begin({
    version: 1,
    created: new Date().toISOString(),
    from,
    layout,
    tips,
    excludes,
    hide: view.hide,
    tokensBefore,
  });
}
