import { childOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST } from '../../system/pinned.ts';
import { entriesOf } from '../listing.ts';

const MAX_DEPTH = 3;
const MAX_DIRECTORIES = 1_000;
const MAX_PROJECTS = 200;
const MARKERS = ['package.json', 'pnpm-lock.yaml', 'pyproject.toml', 'requirements.txt', 'uv.lock', 'Cargo.toml'];
/** A project's name can become part of a mount's path. */
const PLAIN_NAME = /^[\w@][\w.@+ -]*$/;
/** What is built or installed there has manifests too, and a mount would keep it from being deleted. */
const NOT_ENTERED = /^(node_modules|bower_components|venv|vendor|target|dist|build|out|_*fixtures_*|__pycache__)$/;

/** A directory in which a package manager may install. */
export interface Project {
  /** From the workspace's root, which is the empty string. */
  directory: string;
  /** The manifests and lock files that it has. */
  markers: string[];
}

/** The projects below the root, the nearest first. It follows no link, and gives up on a vast tree. */
export function nestedProjects(workspace: string): Project[] {
  const projects: Project[] = [];
  const pending = [{ directory: '', depth: 0 }];
  for (const { directory, depth } of pending) {
    const entries = ifReachable(() => inDirectory(workspace, directory, LIST, entriesOf)) ?? [];
    const markers = entries.flatMap(([name]) => (MARKERS.includes(name) ? name : []));
    if (directory !== '' && markers.length > 0) projects.push({ directory, markers: markers.sort() });
    if (depth === MAX_DEPTH) continue;
    const below = entries.flatMap(([name, isDirectory]) => (isDirectory && mayHoldProject(name) ? name : []));
    for (const name of below.sort().slice(0, MAX_DIRECTORIES - pending.length))
      pending.push({ directory: childOf(directory, name), depth: depth + 1 });
  }
  return projects.slice(0, MAX_PROJECTS);
}

function mayHoldProject(name: string): boolean {
  return PLAIN_NAME.test(name) && !NOT_ENTERED.test(name);
}
