import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isWithin, lineage } from '../../policy/paths.ts';
import { childOf } from '../../system/names.ts';
import { readAdvice } from '../../system/pinned.ts';
import type { Declared } from '../detect/versions.ts';
import type { Project } from './projects.ts';

const MAX_BYTES = 4 << 20;
const RECORD = 'node_modules/.modules.yaml';
/** The formats of the store, the newest first, each with the pnpm that it takes if that is older than 11. */
const STORES = [['v11'], ['v10', '10'], ['v3', '9']] as const;

/**
 * A pnpm refuses a `node_modules` that was filled from another format of store. So where the host's is older than 11,
 * and the project names none, the sandbox gets the host's. `store` is the path of the host's store.
 */
export function impliedPnpm(root: string, start: string, nested: Project[], store: string): Declared[] {
  const around = lineage(start).flatMap((path) => (isWithin(path, root) ? relative(root, path) : []));
  const below = nested.flatMap(lockedDirectory);
  for (const directory of [...around, ...below]) {
    const version = installedBy(root, directory);
    if (version) return isOld(version) ? [{ file: childOf(directory, RECORD), tool: 'pnpm', version }] : [];
  }
  const has = (name: string) => around.some((directory) => existsSync(join(root, directory, name)));
  const [, version] = STORES.find(([format]) => existsSync(join(store, format))) ?? [];
  if (version === undefined) return [];
  const isUndecided = has('package.json') && !['package-lock.json', 'yarn.lock', 'bun.lock'].some(has);
  const mayUsePnpm = below.length > 0 || has('pnpm-lock.yaml') || has('pnpm-workspace.yaml') || isUndecided;
  return mayUsePnpm ? [{ file: "your host's pnpm store", tool: 'pnpm', version }] : [];
}

/** Whether a pnpm before 11 may run here. One that the project names may be. */
export function mayBeOld(root: string, nested: Project[], store: string): boolean {
  if (impliedPnpm(root, root, nested, store).length > 0) return true;
  const isLocked = ['pnpm-lock.yaml', 'pnpm-workspace.yaml'].some((name) => existsSync(join(root, name)));
  return [...(isLocked ? [''] : []), ...nested.flatMap(lockedDirectory)].some((directory) =>
    isOld(installedBy(root, directory) ?? '0'),
  );
}

function lockedDirectory({ directory, markers }: Project): string[] {
  return markers.includes('pnpm-lock.yaml') ? [directory] : [];
}

function installedBy(root: string, directory: string): string | undefined {
  if (!existsSync(join(root, directory, RECORD))) return undefined;
  const text = readAdvice(root, childOf(directory, RECORD), MAX_BYTES).toString();
  return /^ *"?packageManager"?: "?pnpm@(\d{1,3}\.\d{1,4}\.\d{1,4})/m.exec(text)?.[1];
}

function isOld(version: string): boolean {
  return Number.parseInt(version, 10) < 11;
}
