import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  fchmodSync,
  fchownSync,
  lchownSync,
  mkdirSync,
  openSync,
  renameSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { codeOf, messageOf } from '../../errors.ts';
import { ifPresent } from '../../system/files.ts';
import { childOf, isUnder, nameOf, native, parentOf } from '../../system/names.ts';
import { inDirectory, WRITE } from '../../system/pinned.ts';
import { pacer } from '../../system/waiting.ts';
import { contentOf } from './compare.ts';
import { databaseOf, isLog } from './databases.ts';
import type { Entry, Folder } from './format.ts';
import { marksRepository } from './git-files.ts';
import type { Objects } from './objects.ts';
import { statusIn } from './status.ts';
import { DRAFT, type Step, type UndoPlan } from './undo-plan.ts';

export interface Restored {
  failures: { path: string; reason: string }[];
  /** The new names of what was set aside. */
  setAside: string[];
  isInterrupted: boolean;
}

/** One thing to do in one directory. An undo can stop between any two. */
interface Action {
  paths: string[];
  directory: string;
  needed?: number;
  perform(handle: string): void;
}

/** Makes each path what it was before. One that fails does not stop the rest. */
export async function restore(
  root: string,
  objects: Objects,
  plan: Pick<UndoPlan, 'steps' | 'moves'>,
  signal?: AbortSignal,
): Promise<Restored> {
  const failures = damagedGroups(objects, plan.steps);
  const setAside: string[] = [];
  const breathe = pacer();
  let isInterrupted = false;
  for (const { paths, directory, needed = WRITE, perform } of actionsFor(root, objects, plan, setAside)) {
    await breathe();
    isInterrupted = signal?.aborted ?? false;
    if (isInterrupted) break;
    try {
      if (!paths.some((path) => failures.has(path))) inDirectory(root, directory, needed, perform);
    } catch (error) {
      for (const path of paths) failures.set(path, codeOf(error) ?? messageOf(error));
    }
  }
  return { failures: [...failures].map(([path, reason]) => ({ path, reason })), setAside, isInterrupted };
}

/** A group that cannot be put back whole is not touched. */
function damagedGroups(objects: Objects, steps: Step[]): Map<string, string> {
  const failures = new Map<string, string>();
  for (const members of groupBy(steps, ({ group }) => group).filter(({ length }) => length > 1)) {
    try {
      for (const content of members.flatMap(({ before }) => contentOf(before) ?? []))
        objects.copyTo(content, undefined);
    } catch (error) {
      for (const { path } of members) failures.set(path, messageOf(error));
    }
  }
  return failures;
}

/** A repository loses its HEAD first and gets it back last, so that half of one is never taken for a whole. */
function actionsFor(
  root: string,
  objects: Objects,
  { steps, moves }: Pick<UndoPlan, 'steps' | 'moves'>,
  setAside: string[],
): Action[] {
  const at = (path: string, perform: (handle: string, name: string) => void): Action => ({
    paths: [path],
    directory: parentOf(path),
    perform: (handle) => perform(handle, nameOf(path)),
  });
  const isFile = ({ before }: Step) => before !== undefined && before.kind !== 'directory';
  const marks = ({ path }: Step) => Number(marksRepository(path));
  const replaced = new Set(steps.filter(isFile).map(({ path }) => databaseOf(path)));
  // A new log goes when its database does.
  const isDeferred = ({ path, before, after }: Step) =>
    !before && after?.kind === 'file' && isLog(path) && replaced.has(databaseOf(path));
  const obstacles = steps.filter((step) => step.setsAside || (isInTheWay(step) && !isDeferred(step))).reverse();
  const clear = (step: Step) =>
    at(step.path, (handle, name) => {
      if (step.setsAside) setAside.push(step.path + moveAside(handle, name));
      else remove(handle, name, step);
    });
  const directories = steps.flatMap(({ path, before, after }) =>
    before?.kind === 'directory' ? { path, before, exists: after?.kind === 'directory' } : [],
  );
  const files = steps.filter((step) => isFile(step) || isDeferred(step));
  const replace = (members: Step[]): Action => ({
    paths: members.map(({ path }) => path),
    directory: parentOf(members[0]?.path ?? ''),
    perform: (handle) => replaceFiles(objects, handle, members),
  });
  // What is to move back waits while the ways are cleared: where it is if it can, as another user's directory must.
  const parked = moves.map(({ from, to }) => {
    const isSteady = parentOf(from) === parentOf(to) && !moves.some((other) => isUnder(parentOf(from), other.from));
    return { from, to, name: childOf(isSteady ? parentOf(from) : '', `${DRAFT}${randomBytes(6).toString('hex')}`) };
  });
  const move = (paths: string[], from: string, to: string): Action => ({
    paths,
    directory: parentOf(from),
    perform: (source) =>
      inDirectory(root, parentOf(to), WRITE, (target) =>
        renameSync(native(`${source}/${nameOf(from)}`), native(`${target}/${nameOf(to)}`)),
      ),
  });
  return [
    ...parked.map(({ from, to, name }) => move([to], from, name)),
    ...obstacles.sort((one, other) => marks(other) - marks(one)).map(clear),
    ...directories
      .filter(({ exists }) => !exists)
      .map(({ path, before }) => at(path, (handle, name) => makeDirectory(handle, name, before))),
    ...parked.map(({ to, name }) => move([to], name, to)),
    ...groupBy(
      files.filter((step) => !marks(step)),
      ({ path }) => databaseOf(path),
    ).map(replace),
    ...directories.reverse().map(({ path, before }) => ({
      paths: [path],
      directory: path,
      needed: 0,
      perform: (handle: string) => chmodSync(native(handle), before.mode),
    })),
    ...groupBy(files.filter(marks), ({ path }) => parentOf(path)).map(replace),
  ];
}

/** A file that another will replace stays until that one is whole. */
function isInTheWay({ before, after }: Step): boolean {
  return after !== undefined && (!before || (before.kind === 'directory') !== (after.kind === 'directory'));
}

/** Never recursive: a directory stays if it holds something that no snapshot has. */
function remove(directory: string, name: string, { before, after }: Step): void {
  try {
    (after?.kind === 'directory' ? rmdirSync : unlinkSync)(native(`${directory}/${name}`));
  } catch (error) {
    if (before || codeOf(error) !== 'ENOTEMPTY') throw error;
  }
}

/** Gives what was added to the name. */
function moveAside(directory: string, name: string): string {
  let suffix = '.kept';
  for (let count = 2; statusIn(directory, name + suffix); count++) suffix = `.kept-${count}`;
  renameSync(native(`${directory}/${name}`), native(`${directory}/${name}${suffix}`));
  return suffix;
}

function makeDirectory(directory: string, name: string, { uid, gid }: Folder): void {
  mkdirSync(native(`${directory}/${name}`), 0o700);
  if (isRoot()) lchownSync(native(`${directory}/${name}`), uid, gid);
}

/** One file, or a database and its logs. Whenever this stops, no log lies beside a database that it is not of. */
function replaceFiles(objects: Objects, directory: string, members: Step[]): void {
  const placeOf = (path: string) => native(`${directory}/${nameOf(path)}`);
  // A rename writes through no link, hard or symbolic, that has the name now.
  const drafts = members.flatMap(({ path, before }) =>
    before && before.kind !== 'directory'
      ? { path, before, draft: native(`${directory}/${DRAFT}${randomBytes(6).toString('hex')}`) }
      : [],
  );
  try {
    for (const { draft, before } of drafts) writeDraft(objects, draft, before);
    const logs = members.length > 1 ? members.filter(({ path }) => isLog(path)) : [];
    for (const { path } of logs) ifPresent(() => unlinkSync(placeOf(path)));
    // A database's name sorts before those of its logs.
    for (const { draft, path } of drafts) renameSync(draft, placeOf(path));
  } catch (error) {
    for (const { draft } of drafts) ifPresent(() => unlinkSync(draft));
    throw error;
  }
}

export function writeDraft(objects: Objects, path: string | Buffer, { kind, content, mode, uid, gid }: Entry): void {
  if (kind === 'link') {
    symlinkSync(objects.read(content), path);
    if (isRoot()) lchownSync(path, uid, gid);
    return;
  }
  const fd = openSync(path, 'wx', 0o600);
  try {
    objects.copyTo(content, fd);
    if (isRoot()) fchownSync(fd, uid, gid);
    fchmodSync(fd, mode);
  } finally {
    closeSync(fd);
  }
}

function groupBy<T>(items: T[], keyOf: (item: T) => string): T[][] {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}

function isRoot(): boolean {
  return process.getuid?.() === 0;
}
