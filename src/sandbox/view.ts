import { lstatSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Host, Link } from '../backends/backend.ts';
import { chooseBackend } from '../backends/select.ts';
import type { ResolvedSettings } from '../config/layers.ts';
import type { Place } from '../config/load.ts';
import { type BackendName, canSubstitute } from '../config/names.ts';
import { expandHome } from '../config/paths.ts';
import { LeaError, messageOf } from '../errors.ts';
import {
  type FamilyDirectory,
  findFamilyDirectory,
  makeFamilyDirectory,
} from '../integrations/lock-family/directory.ts';
import { isWithin } from '../policy/paths.ts';
import { realPath } from '../system/links.ts';
import type { Project } from '../workspace/dependencies/projects.ts';
import type { GuardedSettings } from '../workspace/inventory.ts';
import { type Mount, samePath } from '../workspace/mounts/arrange.ts';
import { type ListedMount, parseMount } from '../workspace/mounts/listed.ts';
import { canBePrivate, findPrivate, nestedPrivate, requirePlainDirectory } from '../workspace/mounts/private.ts';
import type { Task } from '../workspace/tasks/store.ts';
import { unfitEnvironments } from './dependencies/environments.ts';
import { projectsOf, rememberProjects } from './dependencies/projects.ts';
import { findStores, type Store } from './dependencies/stores.ts';
import type { PlaceFiles, SandboxFiles } from './identity.ts';
import { findReadOnly, type ReadOnly, scopeOf } from './read-only.ts';
import { tasksOf } from './tasks/store.ts';

export const ENV = '.env';

/** How the settings make what a sandbox sees differ from the workspace. What its files call for is in `checkout/`. */
export interface View extends GuardedSettings {
  /** The user's own mounts, each with its links resolved. */
  listed: (ListedMount & { real: string })[];
  /** What no snapshot holds, and no run may therefore change. */
  readOnly: ReadOnly;
  envFile: string | undefined;
  /** What `.env` holds inside, if not nothing. An empty file, unlike an error, is something that every loader takes. */
  envContent: Buffer | undefined;
  lockFamily: FamilyDirectory | undefined;
  /** Those below the root. */
  projects: Project[];
  stores: Store[];
  /** The host's Python environments that cannot work inside, on a backend that cannot make them private. */
  spoilable: string[];
  /** Its copy stands in for the workspace, so nothing there is covered. */
  task: Task | undefined;
}

/** Looks, and changes nothing. */
export function surveyView(resolved: ResolvedSettings, place: Place, files: SandboxFiles, host: Host): View {
  const { paths } = host;
  const view = workspaceView(resolved, place, files, host);
  if (place.task === undefined) return view;
  const task = tasksOf(paths, place.workspace).task(place.task);
  // Through a directory that the settings open to every sandbox, a task could leave things for the others.
  const given = (resolved.launch.mounts ?? []).map((text) => parseMount(text, '/', paths.home));
  const listed = view.listed
    .filter(({ real }) => !isWithin(real, place.workspace))
    .map((mount) => ({
      ...mount,
      writable: mount.writable && given.some((one) => one.writable && one.path === mount.path),
    }));
  const stores = findStores(host, { workspace: place.workspace, listed, substitutes: true });
  return { ...view, task, listed, stores, private: [], readOnly: [], lockFamily: undefined };
}

export function workspaceView(resolved: ResolvedSettings, { workspace }: Place, files: SandboxFiles, host: Host): View {
  const { home } = host.paths;
  const settings = resolved.settings.workspace;
  const backend = backendOf(resolved, host, workspace);
  const substitutes = canSubstitute(backend);
  const projects = projectsOf(files, workspace);
  const unfit = unfitEnvironments(host, { workspace, projects, backend, image: resolved.settings.image });
  const envFile = settings.envFile === null ? undefined : expandHome(settings.envFile, home);
  const listed = [...settings.mounts, ...(resolved.launch.mounts ?? [])]
    .map((text) => parseMount(text, '/', home))
    .map((mount) => ({
      ...mount,
      real: realPath(mount.path),
      writable: mount.writable && resolved.settings.autonomy !== 'read-only',
    }));
  // What is built for the sandbox runs on a Linux host too.
  const nested = process.platform === 'linux' ? [] : nestedPrivate(workspace, projects, settings.private);
  const isMounted = (name: string) => listed.some(({ real }) => isWithin(real, join(workspace, name)));
  const found = [...nested, ...(substitutes ? unfit : [])].filter(
    (name) => canBePrivate(workspace, name) && !isMounted(name),
  );
  const own = findPrivate(
    workspace,
    settings.private,
    resolved.sourceOf('workspace.private').kind === 'default',
    found,
  );
  return {
    workspace,
    hide: [...settings.hide, ...(envFile ? [ENV] : [])],
    hold: settings.hold,
    listed,
    private: own,
    readOnly: findReadOnly(files, { workspace, private: own }, scopeOf(settings)),
    envFile,
    envContent: envFile ? readEnvFile(envFile) : undefined,
    lockFamily: findFamilyDirectory(workspace, resolved.settings.locks.length > 0),
    projects,
    stores: findStores(host, { workspace, listed, substitutes }),
    spoilable: substitutes ? [] : unfit,
    task: undefined,
  };
}

/** A task's work is read and applied even where there is no backend. */
function backendOf({ settings }: ResolvedSettings, host: Host, workspace: string): BackendName {
  if (settings.backend !== 'auto') return settings.backend;
  try {
    return chooseBackend(settings.backend, host, workspace).name;
  } catch {
    return 'docker';
  }
}

/** What is mounted beside and over the workspace. */
export function viewMounts(view: View, files: PlaceFiles): Mount[] {
  return [
    ...view.listed.map(({ real, writable }) => samePath(real, writable)),
    ...(view.task?.mounts() ?? []),
    ...storeMounts(view, files),
    ...view.private.map((name) => ({
      source: privateSource(files, name),
      target: join(view.workspace, name),
      writable: true,
    })),
  ];
}

/** Makes what the mounts need. The caller holds the lock. */
export function prepareView(view: View, files: PlaceFiles): void {
  rememberProjects(files, view.projects);
  for (const { source } of storeMounts(view, files)) mkdirSync(source, { recursive: true, mode: 0o700 });
  makeFamilyDirectory(view.lockFamily);
  view.task?.makeMountPoints();
  for (const name of view.private) {
    requirePlainDirectory(view.workspace, name);
    // An engine would make the mount point as root. git does not list an empty directory.
    for (const path of [privateSource(files, name), join(view.workspace, name)]) mkdirSync(path, { recursive: true });
  }
}

function storeMounts({ stores }: View, files: PlaceFiles): Mount[] {
  const mounted = stores.filter(({ isMounted }) => isMounted);
  return mounted.map(({ name, path, isLinked }) => {
    const source = join(files.stores, name);
    return { source, target: isLinked ? source : path, writable: true };
  });
}

export function storeLinks({ stores }: View, files: PlaceFiles): Link[] {
  return stores.flatMap(({ name, path, isLinked }) => (isLinked ? { path, target: join(files.stores, name) } : []));
}

/** The host's directories, beside the workspace, that the sandbox can write. */
export function writableBeside({ listed }: View): string[] {
  return listed.flatMap(({ real, writable }) => (writable ? real : []));
}

export function readOnlyPaths({ workspace, readOnly }: View): string[] {
  return readOnly.map(({ path }) => join(workspace, path));
}

function readEnvFile(path: string): Buffer {
  try {
    if (!lstatSync(realPath(path)).isFile()) throw new Error('it is not a file');
    return readFileSync(path);
  } catch (error) {
    throw new LeaError(`${path} cannot be read: ${messageOf(error)}.`, 'Correct workspace.envFile.');
  }
}

export function privateSource(files: SandboxFiles, name: string): string {
  return join(files.private, encodeURIComponent(name));
}
