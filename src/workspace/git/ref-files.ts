import { childOf, lineage } from '../../system/names.ts';
import { decodePath, encodePath } from './encoding.ts';
import type { GitFiles } from './files.ts';
import { looseValue, readRefs } from './refs.ts';

const MAX_PACKED_BYTES = 128 * 1024 ** 2;
const MAX_LOOSE_BYTES = 4096;
const MAX_NAME_BYTES = 1000;

/** Each has an id or `ref: TARGET`. A checkout's HEAD is there under its path, as `worktrees/NAME/HEAD`. */
export type Refs = Map<string, string>;

export function headOf(entry: string): string {
  return childOf(entry, 'HEAD');
}

export function isId(value: string | undefined): value is string {
  return value !== undefined && /^[0-9a-f]{40}([0-9a-f]{24})?$/.test(value) && /[^0]/.test(value);
}

export function targetOf(value: string | undefined): string | undefined {
  return value?.startsWith('ref: ') ? value.slice(5) : undefined;
}

/** The id at the end of any symbolic refs. */
export function resolved(refs: Refs, start: string | undefined): string | undefined {
  let value = start;
  for (let hops = 0; hops < 5 && targetOf(value); hops++) value = refs.get(targetOf(value) ?? '');
  return isId(value) ? value : undefined;
}

/** As git-check-ref-format(1), and fit to be shown. */
export function isRefName(name: string): boolean {
  const isOdd = /[\p{Cc}\p{Cs}\ufffd ~^:?*[\\]|\.\.|@\{|\/\/|\/\.|\.lock(\/|$)|[./]$/u.test(name);
  return name.startsWith('refs/') && !isOdd && Buffer.byteLength(name) <= MAX_NAME_BYTES;
}

/** Throws if the refs as a whole cannot be read. A single one that cannot has a value that is neither id nor target. */
export function readAllRefs(files: GitFiles, entries: string[], usesTables: boolean): Refs {
  const format = Buffer.from(usesTables ? 'refstorage = reftable' : '');
  // Loose refs first, as git reads them: one that is being packed is then seen in one place or the other.
  const loose = new Map<string, Buffer>();
  for (const path of usesTables ? [] : files.walk('refs').filter(isRefName)) {
    const text =
      files.text(path, MAX_LOOSE_BYTES) ?? (['file', 'other'].includes(files.kind(path) ?? '') ? '' : undefined);
    if (text !== undefined) loose.set(path, Buffer.from(text));
  }
  const read = (path: string) => (path === 'config' ? format : (loose.get(path) ?? files.read(path, MAX_PACKED_BYTES)));
  const refs = readRefs(read, () => [...loose.keys()]);
  for (const name of refs.keys())
    if (name !== 'HEAD' && !name.startsWith('refs/')) throw new Error(`${name} is damaged`);
  for (const entry of entries.filter(Boolean)) {
    const readOwn = (path: string) => {
      if (usesTables) return path === 'config' ? format : files.read(`${entry}/${path}`, MAX_PACKED_BYTES);
      return path === 'HEAD' ? Buffer.from(files.text(headOf(entry), MAX_LOOSE_BYTES) ?? '') : undefined;
    };
    if (files.kind(headOf(entry))) refs.set(headOf(entry), readRefs(readOwn, () => []).get('HEAD') ?? '');
  }
  return refs;
}

/** Moves, makes or deletes a ref of the private directory, if it still is as it was. */
export function writeRef(files: GitFiles, name: string, from: string | undefined, to: string | undefined): boolean {
  // Read before the lock is taken, since it may be large.
  const stamp = files.stamp('packed-refs');
  const packed = readPacked(files);
  const ending = ` ${encodePath(name)}\n`;
  const at = packed.indexOf(ending, packed.startsWith('#') ? packed.indexOf('\n') : 0);
  const start = packed.lastIndexOf('\n', at) + 1;
  const isUnchanged = () => {
    const text = files.text(name, MAX_LOOSE_BYTES) ?? (at < 0 ? undefined : packed.slice(start, at));
    const now = text && (looseValue(Buffer.from(text)) ?? '');
    if (files.stamp('packed-refs') !== stamp) return false;
    if (now !== from && (from === undefined || isId(from) || targetOf(from))) return false;
    if (to !== undefined || at < 0) return true;
    const rest = packed.slice(at + ending.length).replace(/^\^.*\n/, '');
    return swapPacked(files, packed.slice(0, start) + rest, stamp);
  };
  files.removeIfEmpty(name);
  if (!files.swap(name, to && `${to}\n`, { isUnchanged })) return false;
  if (to === undefined) {
    files.remove(`logs/${name}`);
    for (const directory of lineage(name).slice(1, -3)) {
      for (const path of [directory, `logs/${directory}`]) files.removeIfEmpty(path);
    }
  }
  return true;
}

/** Many new refs at once. Without its header, git sorts the file and looks through tags by itself. */
export function packRefs(files: GitFiles, refs: Refs): boolean {
  const stamp = files.stamp('packed-refs');
  const packed = readPacked(files).replace(/(?<=^|\n)[#^][^\n]*\n/g, '');
  if (packed.split('\n').some((line) => refs.has(decodePath(line.slice(line.indexOf(' ') + 1))))) return false;
  const added = [...refs].map(([name, id]) => `${id} ${encodePath(name)}\n`).join('');
  return swapPacked(files, packed + added, stamp);
}

/** One character for each byte, so that a name that is not UTF-8 is written back as it was. */
function readPacked(files: GitFiles): string {
  return files.read('packed-refs', MAX_PACKED_BYTES)?.toString('latin1') ?? '';
}

function swapPacked(files: GitFiles, text: string, stamp: string): boolean {
  const isUnchanged = () => files.stamp('packed-refs') === stamp;
  return files.swap('packed-refs', Buffer.from(text, 'latin1'), { isUnchanged });
}

export function reflogLine(from: string | undefined, to: string, message: string, who?: string): string {
  return `${from ?? '0'.repeat(to.length)} ${to} ${who ?? `lea <lea> ${Math.floor(Date.now() / 1000)} +0000`}\t${message}\n`;
}
