import { dirname, join } from 'node:path';
import { LeaError } from '../errors.ts';
import { isWithin, overlaps } from '../policy/paths.ts';
import { realPath, waypoints } from '../system/links.ts';
import { type Choice, contentOf, findFile, type InputFile, listFiles, requireBounded } from './build-files.ts';
import { isIgnored, match, parseIgnoreFile } from './context-patterns.ts';
import { sourcesOf } from './dockerfile-sources.ts';
import { type ImagePlan, localFeatures } from './image.ts';

/** The user's Dockerfile, and what it takes from its context. */
export interface BuildContext {
  root: string;
  dockerfile: InputFile;
  ignoreFile: InputFile | undefined;
  files: InputFile[];
}

/** Whether to keep a file, or a directory with all in it, out of a build. */
export type Skips = (path: string) => boolean;

const MAX_TEXT_KILOBYTES = 128;
const MAX_PATTERNS = 1000;
const IGNORE_IT = 'List what the build does not need in .dockerignore.';
const NOTHING: Skips = () => false;

export const OWN_DIRECTORY = "Give the image's files a directory of their own, such as ~/.config/lea/image.";

/** Every file that a build would read from the host. It follows no link, so the plan's paths must have none. */
export function buildInputs(image: ImagePlan, skips = NOTHING): Map<string, { content: Buffer; isProgram: boolean }> {
  return new Map(
    listInputs(image, skips).map((file) => [file.path, { content: contentOf(file), isProgram: isProgram(file) }]),
  );
}

/** The same files, of which it reads only the Dockerfile and its .dockerignore. */
export function listInputs(image: ImagePlan, skips = NOTHING): InputFile[] {
  const context = image.dockerfile === null ? undefined : findContext(image.dockerfile, image.context, skips);
  let files = context ? [context.dockerfile, context.ignoreFile ?? [], context.files].flat() : [];
  for (const directory of localFeatures(image)) {
    files = requireBounded(files.concat(featureFiles(directory, skips)), IGNORE_IT);
  }
  return files;
}

export function findContext(path: string, context: string | null, skips = NOTHING): BuildContext {
  const root = context ?? dirname(path);
  const find = (file: string) => (skips(file) ? undefined : findFile(file));
  const dockerfile = find(path);
  if (!dockerfile) {
    throw new LeaError(`image.dockerfile: ${path} is not a file.`, 'Correct the path with: lea config edit');
  }
  const ignoreFile = find(`${path}.dockerignore`) ?? find(join(root, '.dockerignore'));
  const sources = patternsIn(dockerfile, sourcesOf);
  const rules = ignoreFile ? patternsIn(ignoreFile, parseIgnoreFile) : [];
  const chooses: Choice = (parts, isDirectory) =>
    sources
      .map((source) => match(source, parts))
      .some((found) => (isDirectory ? found !== 'none' : found === 'whole')) &&
    !isIgnored(rules, parts, isDirectory) &&
    !skips(join(root, ...parts));
  return { root, dockerfile, ignoreFile, files: listFiles(root, chooses, IGNORE_IT) };
}

export function featureFiles(directory: string, skips = NOTHING): InputFile[] {
  const advice = "Keep only the feature's own ordinary files in its directory.";
  return listFiles(directory, (parts) => !skips(join(directory, ...parts)), advice);
}

export function isProgram({ stats }: InputFile): boolean {
  return (stats.mode & 0o100) !== 0;
}

function patternsIn<T>(file: InputFile, parse: (text: string) => T[]): T[] {
  const patterns = file.stats.size > MAX_TEXT_KILOBYTES * 1024 ? undefined : parse(String(contentOf(file)));
  if (patterns && patterns.length <= MAX_PATTERNS) return patterns;
  const cause = `${file.path} has more than ${MAX_TEXT_KILOBYTES} KB, or names more than ${MAX_PATTERNS} paths.`;
  throw new LeaError(cause, 'Shorten it.');
}

/** The same plan, with the links in its own paths resolved. For paths that no sandbox can have had a say in. */
export function withRealPaths(image: ImagePlan): ImagePlan {
  const features = Object.entries(image.features).map(([reference, options]) => [
    reference.startsWith('/') ? realPath(reference) : reference,
    options,
  ]);
  return {
    ...image,
    dockerfile: image.dockerfile && realPath(image.dockerfile),
    context: image.context && realPath(image.context),
    features: Object.fromEntries(features),
  };
}

/** The directories from which a build can be sent files. */
export function inputDirectories(image: ImagePlan): string[] {
  const real = withRealPaths(image);
  return [...(real.dockerfile === null ? [] : [real.context ?? dirname(real.dockerfile)]), ...localFeatures(real)];
}

/** A build runs with the engine's own network, so whoever can write its input has left the sandbox. */
export function refuseWritableInputs(image: ImagePlan, writable: string[]): void {
  const named = [image.dockerfile ?? [], (image.dockerfile && image.context) ?? [], localFeatures(image)].flat();
  if (named.length === 0) return;
  const [route, directories] = [named.flatMap(waypoints), inputDirectories(image)];
  for (const exposed of writable.map(realPath)) {
    const input = route.find((point) => isWithin(point, exposed)) ?? directories.find((one) => overlaps(one, exposed));
    if (input === undefined) continue;
    const cause = `The image's build reads ${input}, which overlaps ${exposed}, which a sandbox can write.`;
    throw new LeaError(cause, OWN_DIRECTORY);
  }
}
