import { digest } from '../../system/digest.ts';
import type { Entry } from '../snapshots/format.ts';
import { MAX_PATCH_BYTES, patchOf } from '../snapshots/patches.ts';
import type { Item } from './trees.ts';

const MODES = { file: 0o644, program: 0o755, link: 0o777 };

/** In the form that `lea diff` has for any other file. */
export function patchBetween(path: string, before: Item | undefined, after: Item | undefined): string {
  const contents = new Map([before, after].flatMap((item) => (item ? [[digest(item.content), item.content]] : [])));
  const read = (id: string) => contents.get(id) ?? Buffer.alloc(0);
  const objects = { read, readStart: (id: string, length: number) => read(id).subarray(0, length) };
  return patchOf(objects, { path, before: before && entryOf(before), after: after && entryOf(after) }, MAX_PATCH_BYTES);
}

function entryOf({ kind, content }: Item): Entry {
  const form = { kind: kind === 'link' ? kind : 'file', mode: MODES[kind] } as const;
  return { ...form, name: '', uid: 0, gid: 0, changed: 0, size: content.length, content: digest(content) };
}
