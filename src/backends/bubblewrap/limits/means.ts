import { accessSync, constants, readFileSync } from 'node:fs';
import { release } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { isWithin } from '../../../policy/paths.ts';
import { findProgram, SYSTEM_PATH } from '../../../system/programs.ts';
import { isOlder } from '../../../system/versions.ts';
import { CONTROLLERS, LIMIT_NAMES, type LimitName } from './amounts.ts';

/** A way to hold some of the limits. */
export type Means = { holds: LimitName[] } & (
  | { kind: 'systemd'; busctl: string; bus: string; mount: string }
  | { kind: 'cgroup'; version: 1 | 2; parent: string }
  | { kind: 'rlimit'; prlimit: string }
);

/** All that the choice of means depends on. */
export interface Machine {
  uid: number;
  kernel: string;
  /** Empty for a file that cannot be read. */
  read(path: string): string;
  canWrite(path: string): boolean;
  find(program: string): string | undefined;
}

interface Hierarchy {
  version: 1 | 2;
  /** For version 1. */
  controllers: string[];
  mount: string;
  /** The directory of this process's cgroup. */
  own: string;
}

/** What the host lets this user set, best first. A limit may have several. */
export function findMeans(machine: Machine = thisMachine()): Means[] {
  const hierarchies = hierarchiesOf(machine);
  return [
    ...hierarchies.flatMap((hierarchy) => (hierarchy.version === 2 ? throughSystemd(hierarchy, machine) : [])),
    ...hierarchies.flatMap((hierarchy) => byHand(hierarchy, machine)),
    ...byResourceLimit(machine),
  ].filter(({ holds }) => holds.length > 0);
}

export function unheld(names: LimitName[], means: Means[]): LimitName[] {
  return names.filter((name) => !means.some(({ holds }) => holds.includes(name)));
}

function throughSystemd({ mount }: Hierarchy, { uid, read, canWrite, find }: Machine): Means[] {
  const bus = uid === 0 ? '/run/dbus/system_bus_socket' : `/run/user/${uid}/bus`;
  const manager = uid === 0 ? 'system.slice' : `user.slice/user-${uid}.slice/user@${uid}.service`;
  const busctl = canWrite(bus) ? find('busctl') : undefined;
  if (busctl === undefined) return [];
  const holds = heldBy(read(join(mount, manager, 'cgroup.controllers')).split(/\s/));
  return [{ kind: 'systemd', busctl, bus, mount, holds }];
}

/** Never outside a limit that lea itself is under. */
function byHand({ version, controllers, mount, own }: Hierarchy, { read, canWrite }: Machine): Means[] {
  if (version === 1) return canWrite(own) ? [{ kind: 'cgroup', version, parent: own, holds: heldBy(controllers) }] : [];
  // In version 2, only the root may have both processes and children with limits. So the sandbox goes beside lea.
  const isLimited = ['memory.max', 'pids.max', 'cpu.max'].some((file) => /^\d/.test(read(join(own, file))));
  const parent = own === mount ? own : dirname(own);
  if ((parent !== own && isLimited) || !canWrite(parent) || !canWrite(join(parent, 'cgroup.procs'))) return [];
  return [{ kind: 'cgroup', version, parent, holds: heldBy(read(join(parent, 'cgroup.subtree_control')).split(/\s/)) }];
}

/** It does not bind root, and before Linux 5.14 it counted the user's processes outside the namespace too. */
function byResourceLimit({ uid, kernel, find }: Machine): Means[] {
  const prlimit = uid === 0 || isOlder(kernel, '5.14') ? undefined : find('prlimit');
  return prlimit === undefined ? [] : [{ kind: 'rlimit', prlimit, holds: ['pids'] }];
}

function heldBy(controllers: string[]): LimitName[] {
  return LIMIT_NAMES.filter((name) => controllers.includes(CONTROLLERS[name]));
}

function hierarchiesOf({ read }: Machine): Hierarchy[] {
  // Of two mounts in one place, the later is seen.
  const mounts = [
    ...read('/proc/self/mountinfo').matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm),
  ].reverse();
  return [...read('/proc/self/cgroup').matchAll(/^\d+:([^:\n]*):(.*)$/gm)].flatMap(([, names = '', path = '']) => {
    const version = names === '' ? 2 : 1;
    const controllers = names.split(',');
    const [, root, mount] =
      mounts.find(
        ([, root = '', , type, options = '']) =>
          isWithin(path, root) &&
          (version === 2 ? type === 'cgroup2' : controllers.every((name) => options.split(',').includes(name))),
      ) ?? [];
    if (root === undefined || mount === undefined || path.split('/').includes('..')) return [];
    return [{ version, controllers, mount, own: join(mount, relative(root, path)) }];
  });
}

function thisMachine(): Machine {
  return {
    uid: process.getuid?.() ?? 0,
    kernel: release(),
    read: readOrEmpty,
    canWrite(path) {
      try {
        accessSync(path, constants.W_OK);
        return true;
      } catch {
        return false;
      }
    },
    find: (program) => findProgram(program, SYSTEM_PATH),
  };
}

export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
