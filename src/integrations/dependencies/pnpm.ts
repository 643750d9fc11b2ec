import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from '../../workspace/dependencies/projects.ts';
import { childOf } from '../../workspace/snapshots/names.ts';
import { readAdvice } from '../../workspace/snapshots/pinned.ts';

const MAX_BYTES = 4 << 20;
/** The formats of the store before pnpm 11. */
const OLD_STORES = ['v3', 'v10'];

/** The root, which may have gained a project since it was listed, and the nested projects that pnpm installs. */
export function pnpmDirectories(nested: Project[]): string[] {
  return ['', ...nested.filter(({ markers }) => markers.includes('pnpm-lock.yaml')).map(({ directory }) => directory)];
}

export function recordOfInstall(directory: string): string {
  return childOf(directory, 'node_modules/.modules.yaml');
}

/** The version of pnpm that made a project's `node_modules`. */
export function installedBy(root: string, directory: string): string | undefined {
  if (!existsSync(join(root, recordOfInstall(directory)))) return undefined;
  const text = readAdvice(root, recordOfInstall(directory), MAX_BYTES).toString();
  return /^ *"?packageManager"?: "?pnpm@(\d{1,3}\.\d{1,4}\.\d{1,4})/m.exec(text)?.[1];
}

export function isOld(version: string): boolean {
  return Number.parseInt(version, 10) < 11;
}

/** Whether a pnpm before 11 may run here. `store` is the path of the host's. */
export function mayBeOld(root: string, nested: Project[], store: string): boolean {
  const has = (...path: string[]) => existsSync(join(root, ...path));
  return pnpmDirectories(nested).some((directory) => {
    const version = installedBy(root, directory);
    if (version !== undefined) return isOld(version);
    if (has(directory, 'pnpm-lock.yaml') || has(directory, 'pnpm-workspace.yaml')) return true;
    const isUndecided = has('package.json') && !has('package-lock.json') && !has('yarn.lock');
    return isUndecided && OLD_STORES.some((name) => existsSync(join(store, name)));
  });
}

/** Any pnpm hands over to the version that a project names. */
export function namesVersion(root: string, directory: string): boolean {
  return readAdvice(root, childOf(directory, 'package.json'), MAX_BYTES).includes('"packageManager"');
}
