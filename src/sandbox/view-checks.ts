import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { filesOf } from '../backends/select.ts';
import { expandHome } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { isWithin } from '../policy/paths.ts';
import { ifPresent } from '../system/files.ts';
import { waypoints } from '../system/links.ts';
import { findProgram } from '../system/programs.ts';
import { checkMount } from '../workspace/mounts/guard.ts';
import { BUILDER, guard, homesOf, offLimits, requireOutside } from './exposure.ts';
import { knownSandboxes, writableBy } from './record.ts';
import type { Launch } from './resolve.ts';
import type { Caller } from './target.ts';
import { type View, writableBeside } from './view.ts';

/** Refuses mounts that show too much, and holds the writable ones to all that is asked of a workspace. */
export function checkView(caller: Caller, launch: Launch, certificates: string[]): void {
  const { env, paths } = caller;
  const { view, choice, resolved } = launch;
  if (view.listed.length === 0 && view.envFile === undefined) return;
  const known = knownSandboxes(paths);
  const hostile = [view.workspace, ...writableBeside(view), ...known.flatMap(({ record }) => writableBy(record))];
  if (view.envFile) requireOutside(view.envFile, hostile, "Keep workspace.envFile beside lea's settings.");

  const { dockerfile } = resolved.settings.image;
  const homes = homesOf(caller);
  const unseen = [...offLimits(caller, launch, known), ...guard({ [BUILDER]: filesOf(choice) })];
  const personal = guard({
    'your credentials': homes.flatMap((home) => ['.ssh', '.gnupg', '.aws'].map((name) => join(home, name))),
    "your programs' settings": [...homes.map((home) => join(home, '.config')), env.XDG_CONFIG_HOME],
  });
  const unwritten = guard({
    'a certificate in caCertificates': certificates,
    'the Dockerfile in image.dockerfile': [dockerfile === null ? undefined : expandHome(dockerfile, paths.home)],
    'the npm that installs agents': [
      findProgram('npm', `${dirname(process.execPath)}:${env.PATH ?? ''}`, [view.workspace]),
    ],
  });
  for (const mount of view.listed) {
    checkMount(mount.real, homes, [...unseen, ...personal, ...(mount.writable ? unwritten : [])]);
    checkRoute(mount, view, hostile);
  }
}

function checkRoute({ path, real }: View['listed'][number], view: View, hostile: string[]): void {
  const refuse = (problem: string, fix: string) => new LeaError(`${path} cannot be mounted: ${problem}.`, fix);
  const links = waypoints(path).slice(0, -1);
  const planted = links.find((link) => hostile.some((directory) => isWithin(link, directory)));
  if (planted) throw refuse(`${planted} is a link that a sandbox can change`, `If you mean ${real}, name that.`);
  if (!ifPresent(() => statSync(real))?.isDirectory()) {
    throw refuse('it is not a directory', 'Give a directory, as PATH, PATH:ro or PATH:rw.');
  }
  const own = view.private.find((name) => isWithin(real, join(view.workspace, name)));
  if (own) throw refuse(`${own} is private`, `Take ${own} out of workspace.private, or drop the mount.`);
}
