import { existsSync, lstatSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Environment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import { sharedFiles } from '../../protocol/layout.ts';
import { digest } from '../../system/digest.ts';
import { installed } from '../../system/installation.ts';
import { realPath, waypoints } from '../../system/links.ts';
import { SYSTEM_PATH } from '../../system/programs.ts';
import { accountHome } from '../../system/user.ts';
import { type Mount, samePath } from '../../workspace/mounts/arrange.ts';
import type { Host, SandboxPlan } from '../backend.ts';
import { programNeeds } from './program-needs.ts';
import { isShown, linksRevision, type SystemView, systemView } from './system-view.ts';
import { findToolchains } from './toolchains.ts';

/** What a guest has of the host in place of an image. */
export interface Scene {
  system: SystemView;
  /** Directories that must not be seen, even if the system's happen to hold them. */
  conceal: string[];
  /** The user's toolchains and lea's own parts. They go before the plan's. */
  mounts: Mount[];
  /** What its programs need, unless a run says otherwise. */
  variables: Environment;
  searchPath: string;
  /** The directories of the user's programs. */
  programs: string[];
}

export function sceneFor({ env, paths }: Host, plan: SandboxPlan, linked: string[] = []): Scene {
  const own = [realPath(paths.settings), paths.state];
  const searchPath = withoutPlantedLinks(`${env.PATH ?? ''}:${dirname(process.execPath)}`, plan);
  const system = systemView(searchPath, linked);
  const tools = findToolchains(searchPath, { home: paths.home, workspace: plan.workspace, secret: own, system });
  const node = isShown(process.execPath, system) ? [] : [process.execPath];
  return {
    system,
    conceal: [paths.home, accountHome() ?? paths.home, ...own].filter((path) => existsSync(path)).sort(),
    mounts: [
      ...[...tools.readOnly, ...node].map((path) => samePath(path, false)),
      { source: installed('dist/guest'), target: INSIDE.guest, writable: false },
      { source: sharedFiles(plan.directory).sockets, target: INSIDE.sockets, writable: false },
    ],
    variables: tools.variables,
    programs: tools.programs,
    searchPath: [...new Set([INSIDE.bin, INSIDE.guestBin, ...tools.searchPath, ...SYSTEM_PATH.split(':')])].join(':'),
  };
}

/** Adds what the user's programs need from elsewhere, which takes too long to find at every launch. */
export function withProgramNeeds(
  scene: Scene,
  { paths, writable }: Host,
  plan: SandboxPlan,
  canShow: (path: string) => boolean,
): Scene {
  if (writable === undefined || scene.programs.length === 0) return scene;
  const { readOnly, links } = programNeeds(scene.programs, {
    home: paths.home,
    secret: [realPath(paths.settings), paths.state, plan.workspace],
    hostile: writable(),
    system: { ...scene.system, readOnly: [...scene.system.readOnly, ...scene.mounts.map(({ target }) => target)] },
  });
  return {
    ...scene,
    system: { ...scene.system, links: [...scene.system.links, ...links] },
    // One may hold a directory that is shown already.
    mounts: [...readOnly.filter(canShow).map((path) => samePath(path, false)), ...scene.mounts],
  };
}

export function variablesIn(scene: Scene, env: Environment): Environment {
  return { ...scene.variables, ...env, PATH: scene.searchPath };
}

/**
 * Equal where one guest can serve both launches. A mount goes on showing a file that the host has replaced, and a
 * mount on such a file is lost, so it matters which files these are.
 */
export function keyOf({ system, conceal, mounts, programs }: Scene, plan: SandboxPlan, { paths }: Host): string {
  const shown = [...mounts, ...plan.mounts];
  const files = new Set([
    ...system.readOnly,
    ...shown.map(({ source }) => source).filter((path) => !isWithin(path, paths.state)),
    ...shown.map(({ target }) => target).filter((path) => isWithin(path, plan.workspace)),
  ]);
  // Installing a program changes its directory, and with that what `withProgramNeeds` adds.
  const installs = programs.map((path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs);
  return digest(JSON.stringify([system, linksRevision(), installs, conceal, mounts, [...files].map(inodeOf)]));
}

/** With its birth, since a number is soon used again. */
function inodeOf(path: string): string {
  try {
    const { dev, ino, birthtimeMs } = lstatSync(path);
    return `${dev}:${ino}:${birthtimeMs}`;
  } catch {
    return '';
  }
}

/** The sandbox decides where a link in a writable mount leads, so nothing may be mounted for one. */
function withoutPlantedLinks(searchPath: string, { mounts, workspace }: SandboxPlan): string {
  const hostile = mounts.filter(({ source, writable }) => writable && !isWithin(source, workspace));
  const isPlanted = (link: string) => hostile.some(({ source }) => isWithin(link, source));
  return [...new Set(searchPath.split(':'))]
    .filter((entry) => !waypoints(entry).slice(0, -1).some(isPlanted))
    .join(':');
}
