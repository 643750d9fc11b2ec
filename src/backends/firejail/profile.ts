import { LeaError } from '../../errors.ts';
import { isWithin, lineage } from '../../policy/paths.ts';
import { isShown, type SystemView } from '../native/system-view.ts';
import { OTHER_BACKENDS } from './refusals.ts';

export interface Layout {
  hostname: string;
  hostsFile: string;
  /** The home in the user database. */
  home: string;
  /** What the host has in /, without links. */
  tops: string[];
  system: SystemView;
  /** Each at its own path. Of two at one path the later wins. */
  shown: { path: string; writable: boolean }[];
  hidden: string[];
}

/** What must be true of a path inside. `covered` means that the host's file or directory is not what is there. */
export interface Wall {
  path: string;
  state: 'writable' | 'pinned' | 'read-only' | 'covered';
}

const ALWAYS = [
  ...['net none', 'ipc-namespace', 'caps.drop all', 'nonewprivs', 'nogroups'],
  ...['private-dev', 'no3d', 'nodvd', 'noinput', 'nosound', 'notv', 'nou2f', 'novideo'],
  ...['deterministic-exit-code', 'deterministic-shutdown'],
  // Otherwise nothing that is shown in /var could be written or run.
  'writable-var',
];
const REBUILT = ['/dev', '/etc', '/proc'];
const EMPTIED = ['/run', '/tmp', '/var'];
/** Firejail copies these into a home that it has emptied. */
const CARRIED = ['.Xauthority', '.asoundrc'];
/** Firejail reads these as patterns, macros or comments, and squeezes spaces. */
const MISREAD = /[\p{Cc}\\&!?"<>%^{};,*[\]#$]|\.\.| {2}| $/u;

/** Firejail starts from the host's whole file system, so every entry of / is emptied, closed or made read-only. */
export function firejailProfile(layout: Layout): { lines: string[]; walls: Wall[] } {
  const { system, home, hidden } = layout;
  const etc = [...system.readOnly, ...system.links.map(({ path }) => path)].filter((path) => isWithin(path, '/etc'));
  const programs = system.readOnly.filter((path) => !isWithin(path, '/etc') && !isWithin(path, '/sys'));
  const modes = new Map([
    ...programs.map((path) => [path, false] as const),
    ...layout.shown.map(({ path, writable }) => [path, writable] as const),
  ]);
  const paths = [...modes.keys()].sort();
  const holderOf = (path: string) => lineage(path).find((above) => above !== path && modes.has(above));
  const outermost = paths.filter((path) => holderOf(path) === undefined);

  const others = layout.tops.filter((top) => !modes.has(top) && ![...REBUILT, '/sys'].includes(top));
  const emptied = others.filter((top) => EMPTIED.includes(top) || [home, ...paths].some((path) => isWithin(path, top)));
  const closed = [...others.filter((top) => !emptied.includes(top)), ...hidden];
  const hidesHome = !isShown(home, system) && !modes.has(home);
  const lines = [
    ...ALWAYS,
    `hostname ${layout.hostname}`,
    rule('hosts-file', layout.hostsFile),
    `private-etc ${['passwd', 'group', 'hosts', ...etc.map((path) => path.slice('/etc/'.length))].join(',')}`,
    // Firejail makes a /var/tmp of its own, which would cover what is shown there.
    paths.some((path) => isWithin(path, '/var/tmp')) ? 'keep-var-tmp' : 'whitelist /var/tmp',
    // To name anything in a directory, even what is not there, hides the rest.
    ...emptied.map((top) => rule('whitelist', `${top}/.lea-nothing`)),
    // Firejail brings the home back into a directory that it has emptied.
    ...(hidesHome ? [rule('whitelist', `${home}/.lea-nothing`)] : []),
    ...outermost.filter((path) => !layout.tops.includes(path)).map((path) => rule('whitelist', path)),
    ...paths.flatMap((path) => {
      if (!modes.get(path)) return [rule('read-only', path)];
      // Only a change of mode makes a mount point, and only a mount point cannot be renamed.
      return holderOf(path) === undefined ? [] : [rule('read-only', path), rule('read-write', path)];
    }),
    ...[...closed, ...CARRIED.map((name) => `${home}/${name}`)].map((path) => rule('blacklist', path)),
  ];
  const stateOf = (path: string): Wall['state'] => {
    if (!modes.get(path)) return 'read-only';
    return holderOf(path) === undefined ? 'writable' : 'pinned';
  };
  const covered = [...REBUILT, ...emptied, ...closed, ...(hidesHome ? [home] : [])];
  const walls = [
    ...paths.map((path) => ({ path, state: stateOf(path) })),
    ...covered.map((path) => ({ path, state: 'covered' as const })),
  ];
  return { lines, walls };
}

export function canName(path: string): boolean {
  return !MISREAD.test(path);
}

function rule(command: string, path: string): string {
  if (canName(path)) return `${command} ${path}`;
  throw new LeaError(
    `The firejail backend cannot name ${JSON.stringify(path)}: Firejail would misread its characters.`,
    `${OTHER_BACKENDS}, or rename it.`,
  );
}
