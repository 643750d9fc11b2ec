import { relative } from 'node:path';
import { buildInputs } from '../../backends/build-context.ts';
import { type ImagePlan, imagePlan, localFeatures } from '../../backends/image.ts';
import type { ResolvedSettings } from '../../config/layers.ts';
import { LIMITS } from '../../config/limits.ts';
import type { Place } from '../../config/load.ts';
import type { Paths } from '../../config/paths.ts';
import { copyOf, PROJECT_FILE, readTrusted } from '../../config/trusted.ts';
import { LeaError, messageOf } from '../../errors.ts';
import { isWithin } from '../../policy/paths.ts';
import { Patterns } from '../../policy/patterns.ts';
import { some } from '../../policy/text.ts';
import { digest } from '../../system/digest.ts';
import { GitFiles } from '../../workspace/git/files.ts';
import type { Item, Tree } from '../../workspace/held/trees.ts';
import { statusAt } from '../../workspace/listing.ts';
import type { Launch } from '../resolve.ts';
import type { Caller } from '../target.ts';

/* The files of a workspace that lea acts on only once they are trusted: `.lea.yaml`, and what a build would take. */

export function readProjectFile(workspace: string): Buffer | undefined {
  if (!statusAt(`${workspace}/${PROJECT_FILE}`)) return undefined;
  try {
    return new GitFiles(workspace).read(PROJECT_FILE, LIMITS.bytes);
  } catch (error) {
    throw new LeaError(`${messageOf(error)}.`, `Make ${PROJECT_FILE} a plain file of at most 1 MiB, and no link.`);
  }
}

/** By their paths in the workspace. No hidden file goes into an image. */
export function readBuildFiles({ home }: Paths, resolved: ResolvedSettings, workspace: string): Tree {
  const image = imagePlan(resolved, home);
  if (pathsIn(image, workspace).length === 0) return new Map();
  const hide = new Patterns(resolved.settings.workspace.hide);
  const inputs = buildInputs(image, (path) => isWithin(path, workspace) && hide.coversFile(relative(workspace, path)));
  return new Map(
    [...inputs].flatMap(([path, { content, isProgram }]): [string, Item][] =>
      isWithin(path, workspace) ? [[relative(workspace, path), { kind: isProgram ? 'program' : 'file', content }]] : [],
    ),
  );
}

export function digestsOf(files: Tree): Record<string, string> {
  return Object.fromEntries([...files].map(([path, { kind, content }]) => [path, digest(kind, content)]));
}

/** Those of its Dockerfile, context and features that lie in a directory, from there. */
export function pathsIn(image: ImagePlan, directory: string): string[] {
  const named = [image.dockerfile, image.dockerfile && image.context, ...localFeatures(image)];
  return named.flatMap((path) => (path && isWithin(path, directory) ? relative(directory, path) : []));
}

/** The image that a sandbox gets: built from the trusted copy, and without a project's tools where there is no image. */
export function trustedImage(paths: Paths, resolved: ResolvedSettings, place: Place, hasImage: boolean): ImagePlan {
  const wanted = imagePlan(resolved, paths.home);
  const isOwn = (key: string) => (entry: string) =>
    hasImage || !resolved.entriesOf(key).some(([other, source]) => other === entry && source === PROJECT_FILE);
  const image = {
    ...wanted,
    packages: wanted.packages.filter(isOwn('image.packages')),
    toolchains: wanted.toolchains.filter(isOwn('image.toolchains')),
  };
  // A worktree has its repository's settings, which name that one's files.
  const owners = [place.workspace, ...(place.repository ? [place.repository] : [])];
  const inCopy = (path: string) => {
    const workspace = owners.find((owner) => isWithin(path, owner));
    const trusted = workspace === undefined ? undefined : readTrusted(paths, { workspace });
    if (!trusted) return path;
    const copy = copyOf(paths, trusted) + path.slice(trusted.workspace.length);
    return statusAt(copy) ? copy : path;
  };
  return {
    ...image,
    dockerfile: image.dockerfile && inCopy(image.dockerfile),
    context: image.context && inCopy(image.context),
    features: Object.fromEntries(Object.entries(image.features).map(([name, options]) => [inCopy(name), options])),
  };
}

/** Says so if the workspace has files that do not count. A build's are read only if `isThorough`. */
export function remindOfTrust({ paths, report }: Caller, { place, resolved }: Launch, isThorough: boolean): void {
  try {
    const trusted = readTrusted(paths, place);
    const content = readProjectFile(place.workspace);
    const { [PROJECT_FILE]: was, ...built } = trusted?.files ?? {};
    const now = content && digest('file', content);
    if (was === undefined && now !== undefined && now !== trusted?.declined) {
      report.note(`${PROJECT_FILE} has no effect until you have seen it: lea trust`);
    }
    const isOwn = isThorough && trusted?.workspace === place.workspace;
    const building = isOwn ? digestsOf(readBuildFiles(paths, resolved, place.workspace)) : {};
    const changed = [
      ...(was !== undefined && was !== now ? [PROJECT_FILE] : []),
      ...Object.keys(building).filter((path) => path !== PROJECT_FILE && building[path] !== built[path]),
    ];
    if (changed.length > 0) {
      report.warn(`changed since you trusted it, so your copy still counts: ${some(changed)}. To see that: lea trust`);
    }
  } catch (error) {
    report.warn(`${messageOf(error)} Only what you have trusted counts; see: lea trust`);
  }
}
