import { constants, copyFileSync, existsSync, linkSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { codeOf, LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import { ifPresent } from '../../system/files.ts';
import { Carrier } from '../git/carrier.ts';
import { GitFiles } from '../git/files.ts';
import { asLines, type GitProgram } from '../git/host-git.ts';
import { isId, readAllRefs } from '../git/ref-files.ts';
import { keyOf, type Layout, lfsBeside, outermost, privatePath } from '../git/repository.ts';
import { type CarrierOptions, type Sides, sidesOf } from '../git/sides.ts';
import { copyAll } from './copy.ts';
import type { Task, TaskStore } from './store.ts';

/* A task's git directories. They start as a sandbox's do, and after that nothing is carried either way. */

const OBJECT = /^([0-9a-f]{2}\/[0-9a-f]{38,62}|pack\/[\w-]+\.(pack|idx|rev|promisor))$/;
const LFS_OBJECT = /^([0-9a-f]{2}\/){2}[0-9a-f]{64}$/;
const ROUNDS = 5;

export type Host = GitProgram & Pick<CarrierOptions, 'ledgers'>;

/** For where nothing leaves the task, and so nothing is judged. */
export function inwardOnly(task: Task, host: Host): CarrierOptions {
  return { ...host, workspace: task.store.workspace, directory: task.git, isHeld: () => false, isHidden: () => false };
}

/** Each of the user's repositories, with the task's in the place of a sandbox's. */
export function sidesFor(task: Task, layout: Layout, options: CarrierOptions): Sides[] {
  return layout.repositories.map((repository) => ({
    ...sidesOf(options, layout, repository),
    own: new GitFiles(task.gitDirectory(layout, repository.common)),
    pinned: repository.objects.map((objects) => new GitFiles(dirname(pinnedAt(task.store.borrowed, objects)))),
  }));
}

/** Gives the task the user's refs, index, settings and hooks. Its files are in place. Gives what there is to say. */
export async function copyRepositories(task: Task, layout: Layout, host: Host): Promise<string[]> {
  const { workspace } = layout;
  const carrier = new Carrier(inwardOnly(task, host));
  const messages = await carrier.prepareOnce(layout);
  // After the refs, so that there is nothing they name that this could miss.
  pinObjects(task.store, layout);
  for (const { common, objects } of layout.repositories) {
    const own = new GitFiles(privatePath(layout, task.git, common));
    own.remove('borrowed');
    own.write('objects/info/alternates', asLines(objects.map((path) => pinnedAt(INSIDE.borrowed, path))));
    await copyAll(join(common, 'hooks'), join(own.path, 'hooks'));
  }
  for (const { common } of layout.repositories) {
    if (outermost(layout, common) !== common || !isWithin(common, workspace)) continue;
    const place = task.gitDirectory(layout, common);
    new GitFiles(task.copy).makeDirectory(relative(task.copy, dirname(place)));
    renameSync(privatePath(layout, task.git, common), place);
  }
  for (const pointer of [...layout.gitfiles, ...layout.links]) {
    await copyAll(pointer, join(task.copy, relative(workspace, pointer)));
  }
  rmSync(join(task.git, 'bases'), { recursive: true, force: true });
  return messages;
}

/** The commits that a task's branches and stash are at, and its HEADs where those are on no branch. */
export function tipsOf(task: Task, layout: Layout): Record<string, string[]> {
  const tips = layout.repositories.map(({ common, checkouts }) => {
    const entries = checkouts.map(({ entry }) => entry);
    const refs = readAllRefs(new GitFiles(task.gitDirectory(layout, common)), entries, false);
    const isWork = (name: string) =>
      /^refs\/(heads\/|stash$)|(^|\/)HEAD$/.test(name) && !name.startsWith('refs/remotes/');
    return [common, [...new Set([...refs].flatMap(([name, id]) => (isWork(name) && isId(id) ? id : [])))]];
  });
  return Object.fromEntries(tips);
}

/** Hard links keep the objects through the host's `git gc`, and leave nothing of lea's in the user's repository. */
function pinObjects({ borrowed }: TaskStore, { repositories }: Layout): void {
  for (const objects of new Set(repositories.flatMap((repository) => repository.objects))) {
    const pinned = pinnedAt(borrowed, objects);
    linkAll(objects, pinned, OBJECT);
    if (repositories.some(({ withLfs }) => withLfs.includes(objects)))
      linkAll(lfsBeside(objects), lfsBeside(pinned), LFS_OBJECT);
  }
}

export function pinnedAt(borrowed: string, objects: string): string {
  return join(borrowed, keyOf(objects).slice(0, 12), 'objects');
}

/** git makes a pack before it deletes what is in it, so a listing of which nothing has gone is a whole one. */
function linkAll(source: string, target: string, wanted: RegExp): void {
  mkdirSync(target, { recursive: true });
  const files = new GitFiles(source);
  const isNew = (path: string) => wanted.test(path) && !existsSync(join(target, path)) && files.kind(path) === 'file';
  const list = () => files.walk('').filter(isNew);
  for (let round = 0, paths = list(); paths.length > 0; round++, paths = list()) {
    if (round === ROUNDS) throw new LeaError(`git keeps changing ${source}.`, 'Let it finish, and try again.');
    for (const path of paths) ifPresent(() => linkOrCopy(files, path, join(target, path)));
  }
}

export function linkOrCopy(files: GitFiles, path: string, target: string): void {
  mkdirSync(dirname(target), { recursive: true });
  try {
    linkSync(join(files.path, path), target);
  } catch (error) {
    // Another file system, or another user's file.
    if (!['EXDEV', 'EPERM', 'EMLINK', 'ENOTSUP'].includes(codeOf(error) ?? '')) throw error;
    rmSync(`${target}.draft`, { force: true });
    files.use(path, (fd) => copyFileSync(`/dev/fd/${fd}`, `${target}.draft`, constants.COPYFILE_FICLONE));
    renameSync(`${target}.draft`, target);
  }
}
