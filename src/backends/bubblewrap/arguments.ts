import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import type { SystemView } from '../native/system-view.ts';

export interface Layout {
  hostname: string;
  system: SystemView;
  /** Directories to show empty if the system's happen to hold them. */
  conceal: string[];
  /** Parents first. */
  mounts: Mount[];
}

/** Without `-try`: a namespace that cannot be had is a refusal, never a weaker sandbox. */
export const NAMESPACES = ['--unshare-user', '--unshare-net', '--unshare-pid', '--unshare-ipc', '--unshare-uts'];

export function bubblewrapArguments({ hostname, system, conceal, mounts }: Layout): string[] {
  const concealed = conceal.filter((path) => system.readOnly.some((root) => isWithin(path, root)));
  return [
    ...NAMESPACES,
    '--unshare-cgroup-try',
    // Started by root, it would otherwise keep them all.
    ...['--cap-drop', 'ALL'],
    '--die-with-parent',
    // So that nothing inside shares a session or a process group with the host.
    '--new-session',
    ...['--hostname', hostname],
    ...system.readOnly.flatMap((path) => ['--ro-bind', path, path]),
    ...['--proc', '/proc', '--dev', '/dev', '--mqueue', '/dev/mqueue'],
    ...['--symlink', '../proc/self/mounts', '/etc/mtab'],
    // The kernel lets uid 0 write some of these without any capability.
    ...['--ro-bind', '/proc/sys', '/proc/sys'],
    ...['/tmp', '/var/tmp', INSIDE.run, ...concealed].flatMap((path) => ['--tmpfs', path]),
    ...system.links.flatMap(({ path, target }) => ['--symlink', target, path]),
    ...mounts.flatMap(({ source, target, writable }) => [writable ? '--bind' : '--ro-bind', source, target]),
    ...['--remount-ro', '/', '--chdir', '/'],
  ];
}
