import { isDeepStrictEqual } from 'node:util';
import { applyLayer } from '../config/layers.ts';
import { hasImage } from '../config/names.ts';
import { DEFAULTS } from '../config/schema.ts';
import { treeWith, valueAt } from '../config/tree.ts';
import { messageOf } from '../errors.ts';
import { type Devcontainer, type LeftOut, readDevcontainer, type Wish } from '../workspace/detect/devcontainer.ts';
import { statusAt } from '../workspace/listing.ts';
import type { Launch } from './resolve.ts';

/** What the workspace's dev container asks for that the settings lack, and that they and the backend can take. */
export function unmetWishes({ place, resolved: { settings }, choice }: Launch): Devcontainer | undefined {
  const found = readDevcontainer(place.workspace);
  if (!found) return undefined;
  // As in a dev container, remoteEnv comes after containerEnv.
  const nameOf = ({ path, value }: Wish) => JSON.stringify([path, isList(path) && value]);
  const distinct = new Map(
    found.wishes
      .toSorted((one, other) => Number(/^remote/.test(one.key)) - Number(/^remote/.test(other.key)))
      .map((wish) => [nameOf(wish), wish]),
  );
  const dockerfile = found.wishes.find(({ path }) => path.join('.') === 'image.dockerfile')?.value;
  const lacksDockerfile = typeof dockerfile === 'string' && !statusAt(dockerfile)?.isFile();
  const outcomes = [...distinct.values()].flatMap((wish): Wish | LeftOut | [] => {
    const { key, path, value } = wish;
    const current = valueAt(settings, path);
    const isMet = Array.isArray(current)
      ? current.map(String).includes(String(value))
      : isDeepStrictEqual(current, value);
    if (isMet) return [];
    if (path[0] === 'image' && !hasImage(choice.name)) return { key, why: `the ${choice.name} backend has no image` };
    if (lacksDockerfile && /^image\.(dockerfile|context|args|target)/.test(path.join('.')))
      return { key, why: `${dockerfile} is not a file` };
    if (!isList(path) && !isDeepStrictEqual(current, valueAt(DEFAULTS, path))) {
      return { key, why: `your settings have another ${path.join('.')}; to take this one, remove yours` };
    }
    // Most likely the file's own, from before it changed. Both would run.
    const isForeign = (command: unknown) => !found.wishes.some((other) => other.value === command);
    const stale = path[0] === 'setup' ? [current].flat().find(isForeign) : undefined;
    if (stale) return { key, why: `your ${path.join('.')} has "${stale}"; to take this one, remove yours` };
    try {
      applyLayer(DEFAULTS, {
        kind: 'project',
        values: treeWith(path, isList(path) ? [value] : value),
        locate: () => '',
      });
      return wish;
    } catch (error) {
      return { key, why: messageOf(error).replace(/^: |\.$/g, '') };
    }
  });
  return {
    file: found.file,
    wishes: outcomes.filter((one) => 'path' in one),
    leftOut: [...found.leftOut, ...outcomes.filter((one) => 'why' in one)],
  };
}

export function isList(path: string[]): boolean {
  return Array.isArray(valueAt(DEFAULTS, path));
}
