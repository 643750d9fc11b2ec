import { lstatSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import view from '../../../config/host-view.json' with { type: 'json' };
import { isWithin } from '../../policy/paths.ts';
import { ifPresent } from '../../system/files.ts';
import { realPath } from '../../system/links.ts';

/** The host's programs, and the settings that they need. The rest of /etc can hold secrets, and root could read them. */
export interface SystemView {
  readOnly: string[];
  links: { path: string; target: string }[];
}

/** `linked` are further paths whose part of /opt is shown. */
export function systemView(searchPath: string, linked: string[]): SystemView {
  const versioned = readdirSync('/etc').filter((name) => view.etcPrefixes.some((prefix) => name.startsWith(prefix)));
  const result: SystemView = { readOnly: [], links: [] };
  for (const path of [
    ...view.system,
    ...addOns([...searchPath.split(delimiter), ...linked]),
    ...[...view.etc, ...versioned].map((name) => `/etc/${name}`),
  ]) {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats?.isSymbolicLink()) result.links.push({ path, target: readlinkSync(path) });
    else if (stats) result.readOnly.push(path);
  }
  return result;
}

export function isShown(path: string, system: SystemView): boolean {
  return system.readOnly.some((root) => isWithin(path, root));
}

/** Where the system's links lead into /opt. */
export function linkedAddOns(): string[] {
  return view.linkDirectories.flatMap((directory) => {
    const links = (ifPresent(() => readdirSync(directory, { withFileTypes: true })) ?? []).filter((entry) =>
      entry.isSymbolicLink(),
    );
    // There are hundreds, and nearly all lead elsewhere.
    const targets = links.map(({ name }) => readlinkSync(`${directory}/${name}`));
    return targets.filter((target) => target.includes('opt/')).map((target) => resolve(directory, target));
  });
}

/** Changes whenever `linkedAddOns` could, or what it names is replaced, and is far quicker to tell. */
export function linksRevision(): (number | undefined)[] {
  return ['/opt', ...view.linkDirectories].map((path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs);
}

/** The parts of /opt that these paths lead to. The rest can be other projects, or a service's sockets. */
function addOns(paths: string[]): string[] {
  const named = paths.flatMap((path) => /^\/opt\/[^/.][^/]*/.exec(path)?.[0] ?? []);
  const targets = named.flatMap((path) => /^\/opt\/[^/]+/.exec(realPath(path))?.[0] ?? []);
  return [...new Set([...named, ...targets])];
}
