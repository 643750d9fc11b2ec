import { closeSync, constants, lstatSync, openSync, readlinkSync, readSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import view from '../../../config/host-view.json' with { type: 'json' };
import { isWithin, lineage, overlaps } from '../../policy/paths.ts';
import { waypoints } from '../../system/links.ts';
import { installationParts, isPlain, isUsersPrefix, namesOrNone } from './installations.ts';
import { isShown, type SystemView } from './system-view.ts';

export interface Bounds {
  home: string;
  /** Never shown, whatever leads there. */
  secret: string[];
  /** A sandbox decides what a link or a program in one of these names, so nothing is shown on its word. */
  hostile: string[];
  system: SystemView;
}

/** Enough for a script, and for the list of places where a compiled program looks for its libraries. */
const HEAD_BYTES = 16 << 10;
const SIBLING = /\.\.\/(lib|lib64|libexec|share)(?![\w.-])/g;
const NO_PLACE_FOR_CODE = /^\/(etc|proc|sys|dev)(\/|$)/;

/**
 * What the programs in these directories need from elsewhere: where their links lead, their interpreters, and the
 * libraries beside them. It reads every program, so it is done only when a guest starts.
 */
export function programNeeds(directories: string[], bounds: Bounds): SystemView {
  const { home, secret, hostile, system } = bounds;
  const isHostile = (path: string) => hostile.some((root) => isWithin(path, root));
  const mayShow = (path: string) =>
    !isShown(path, system) && !NO_PLACE_FOR_CODE.test(path) && !secret.some((other) => overlaps(path, other));
  const [shown, links] = [new Set<string>(), new Set<string>()];
  const programs = new Set(
    directories.flatMap((directory) => namesOrNone(directory).map((name) => join(directory, name))),
  );

  // It grows as interpreters are found.
  for (const program of programs) {
    const way = waypoints(program);
    const file = way.pop() ?? program;
    if (way.some(isHostile) || !isProgram(file)) continue;
    for (const link of way) links.add(link);
    if (!mayShow(file)) continue;
    const head = headOf(file);
    for (const path of [file, ...packageParts(file, head, home), ...prefixParts(file, head, home)]) shown.add(path);
    const interpreter = /^#! *(\/\S+)/.exec(head)?.[1];
    if (interpreter === undefined || isHostile(file)) continue;
    programs.add(interpreter);
    // A virtual environment's python is a link, and finds its packages by where that lies.
    if (!waypoints(interpreter).some(isHostile) && basename(dirname(interpreter)) === 'bin')
      for (const path of installationParts(realDirectory(dirname(dirname(interpreter))), home)) shown.add(path);
  }
  const paths = [...shown].filter((path) => isPlain(path) && mayShow(path));
  const covers = new Set([...paths, ...directories]);
  const isCovered = (path: string) => lineage(dirname(path)).some((above) => covers.has(above));
  return {
    readOnly: paths.filter((path) => !isCovered(path)).sort(),
    links: [...links]
      .filter((path) => mayShow(path) && !isCovered(path) && !system.links.some((link) => link.path === path))
      .map((path) => ({ path, target: readlinkSync(path) })),
  };
}

/** A package may load any that is installed beside it. One that `npm link` leads to is a project, and gives its code. */
function packageParts(file: string, head: string, home: string): string[] {
  const above = lineage(dirname(file));
  const modules = above.findLast((path) => basename(path) === 'node_modules');
  if (modules) return [modules];
  const root = above.slice(0, 3).find((path) => isPlain(join(path, 'package.json')));
  if (root === undefined || isUsersPrefix(root, home) || !/^#!.*\b(node|bun|deno|tsx)\b/.test(head)) return [];
  const own = relative(root, file).split('/')[0] ?? '';
  const beside = dirname(file) === root ? namesOrNone(root).filter((name) => /\.[cm]?[jt]s$/.test(name)) : [own];
  return [...view.packageParts, ...beside.filter((name) => !name.startsWith('.'))].map((name) => join(root, name));
}

/** Of the directory above its `bin`: the usual parts if that is an installation, and those that the program names. */
function prefixParts(file: string, head: string, home: string): string[] {
  const prefix = dirname(dirname(file));
  if (!view.programDirectories.includes(basename(dirname(file))) || isUsersPrefix(prefix, home)) return [];
  const named = [...head.matchAll(SIBLING)].map(([, name = '']) => join(prefix, name));
  return [...installationParts(prefix, home), ...named];
}

function realDirectory(path: string): string {
  return waypoints(path).at(-1) ?? path;
}

function isProgram(path: string): boolean {
  try {
    const stats = lstatSync(path);
    return stats.isFile() && (stats.mode & 0o111) !== 0;
  } catch {
    return false;
  }
}

function headOf(file: string): string {
  let fd: number | undefined;
  try {
    fd = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    const head = Buffer.allocUnsafe(HEAD_BYTES);
    return head.toString('latin1', 0, readSync(fd, head));
  } catch {
    return '';
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
