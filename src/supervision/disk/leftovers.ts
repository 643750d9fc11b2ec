import { existsSync, lstatSync, renameSync } from 'node:fs';
import { join, relative } from 'node:path';
import { lockPath, type Paths } from '../../config/paths.ts';
import { allTrusted, trustDirectory } from '../../config/trusted.ts';
import { homeFiles, homesDirectory, sandboxFiles } from '../../sandbox/identity.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import { namesIn } from '../../system/files.ts';
import { lockHolder, tryLock } from '../../system/lock.ts';
import { identify, isAlive } from '../../system/processes.ts';
import { removeCopy } from '../../workspace/tasks/copy.ts';
import { TaskStore } from '../../workspace/tasks/store.ts';
import { whereabouts } from './absence.ts';
import { ifFree, type Litter } from './litter.ts';
import { Scale } from './measure.ts';

/** Each is named after the process that was making or deleting it. */
const DRAFT = /\.(\d+)\.(?:tmp|purged)$|^\.proof-(\d+)$/;
const SANDBOX_LOCK = /^(.+-[0-9a-f]{10})(?:\.[a-z]+)?$/;
/** A process in another namespace looks dead, and a lock that was just free may be about to be taken. */
const SETTLED_MS = 60 * 60_000;

/** What killed processes and removed sandboxes have left in the state. Only directories that no sandbox writes are read. */
export function findLeftovers(paths: Paths): Litter[] {
  const leftover = (path: string, why: string, remove: () => boolean): Litter => ({
    ...{ kind: 'leftover', name: relative(paths.state, path), why, remove },
    bytes: new Scale().weigh(path),
  });
  /** Whoever makes such a thing holds `lock` until it is done. */
  const guarded = (path: string, why: string, lock: string, isLeft = () => true): Litter[] =>
    existsSync(path) && lockHolder(lock) === undefined && isLeft()
      ? [leftover(path, why, () => ifFree(lock, () => isLeft() && erase(path)))]
      : [];

  const downloads = ['agent-download', 'agent-download.pem'].flatMap((name) =>
    guarded(join(paths.state, name), 'a download that was cut short', lockPath(paths, 'agents')),
  );
  const homes = namesIn(homesDirectory(paths)).flatMap((id) =>
    guarded(`${homeFiles(paths, id).home}.draft`, 'a copy that was cut short', sandboxFiles(paths, id).monitorLock),
  );
  const tasks = namesIn(join(paths.state, 'tasks')).flatMap((id) => {
    const store = new TaskStore(join(paths.state, 'tasks', id), '');
    const all = namesIn(store.directory).flatMap((name) => (name.startsWith('.') ? [] : store.task(name)));
    // Nothing runs in a copy before it has all of these, so one with none holds no work.
    return all.flatMap((task) => {
      const isUnborn = () => !task.exists && !existsSync(task.progress) && !existsSync(task.seen);
      return guarded(task.directory, 'a copy that was cut short', lockPath(paths, `${id}.tasks`), isUnborn);
    });
  });
  const monitors = namesIn(join(paths.state, 'monitors')).flatMap((name) => {
    const files = sandboxFiles(paths, name.replace(/\.\w+$/, ''));
    if (name.endsWith('.sock')) return guarded(files.monitorSocket, 'its monitor has gone', files.monitorLock);
    return guarded(files.monitorLog, 'its sandbox was removed', files.monitorLock, () => !existsSync(files.record));
  });
  const drafts = findDrafts(paths).map((path) => leftover(path, 'its process has gone', () => erase(path)));
  const trusted = allTrusted(paths).flatMap(({ workspace }) => {
    const directory = trustDirectory(paths, workspace);
    const isGone = () => whereabouts(workspace, paths.home) === 'deleted';
    return isGone()
      ? leftover(directory, `trusted for ${workspace}, which is gone`, () => isGone() && erase(directory))
      : [];
  });
  return [...downloads, ...homes, ...tasks, ...monitors, ...drafts, ...trusted, ...staleLocks(paths)];
}

function findDrafts(paths: Paths): string[] {
  const places = [
    ...[paths.state, homesDirectory(paths), lockPath(paths, '')],
    ...allSandboxFiles(paths).flatMap(({ directory, control }) => [directory, control]),
  ];
  return places.flatMap((place) =>
    namesIn(place).flatMap((name) => {
      const pid = Number(DRAFT.exec(name)?.slice(1).join(''));
      return pid > 0 && !isAlive(identify(pid)) && isSettled(join(place, name)) ? join(place, name) : [];
    }),
  );
}

/** The locks of sandboxes that lea no longer knows, as one entry. */
function staleLocks(paths: Paths): Litter[] {
  const isStale = (name: string) => {
    const [id, lock] = [SANDBOX_LOCK.exec(name)?.[1], lockPath(paths, name)];
    if (id === undefined || existsSync(sandboxFiles(paths, id).record) || existsSync(join(paths.state, 'tasks', id)))
      return false;
    return isSettled(lock) && lockHolder(lock) === undefined;
  };
  const names = namesIn(lockPath(paths, '')).filter(isStale);
  if (names.length === 0) return [];
  // It is taken and never released, so that nobody holds it as it goes.
  const removeOne = (name: string) => {
    const [lock, condemned] = [lockPath(paths, name), lockPath(paths, `${name}.${process.pid}.purged`)];
    if (!isStale(name) || !tryLock(lock)) return false;
    renameSync(lock, condemned);
    return erase(condemned);
  };
  const bytes = new Scale().weigh(...names.map((name) => lockPath(paths, name)));
  const remove = () => names.map(removeOne).includes(true);
  return [{ kind: 'leftover', name: `locks (${names.length})`, bytes, why: 'their sandboxes were removed', remove }];
}

function isSettled(path: string): boolean {
  return Number(lstatSync(path, { throwIfNoEntry: false })?.mtimeMs) < Date.now() - SETTLED_MS;
}

function erase(path: string): true {
  removeCopy(path);
  return true;
}
