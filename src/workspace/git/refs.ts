import { createHash } from 'node:crypto';
import { Damaged, decodePath, unlessDamaged } from './encoding.ts';
import { visitTable } from './reftable.ts';

const MIB = 1024 ** 2;
const MAX_BYTES = 128 * MIB;
const MAX_NAME_BYTES = 32 * 1024;
/** What a record is taken to cost beside its name. Names are compressed, so the size of a table is no bound. */
const RECORD_BYTES = 64;
const ID = '[0-9a-f]{40}(?:[0-9a-f]{24})?';
const LOOSE = new RegExp(`^(?:(${ID})(?:[ \t\r\n]|$)|ref:[ \t]*([^\0- ]+)[ \t\r\n]*$)`, 'i');
const PACKED = `(${ID}) (refs/[^\0- ]{1,${MAX_NAME_BYTES}})\n(?:\\^${ID}\n)?`;
const TABLE_LIST = 'reftable/tables.list';
/** What the file HEAD holds when the real one is in a table. */
const HEAD_STUB = 'ref: refs/heads/.invalid';

type Read = (path: string) => Buffer | undefined;
type Refs = Map<string, string>;

/**
 * HEAD and all under refs/, each with an object's id or `ref: TARGET`, however git has stored them. A file that cannot
 * be understood is there under its own path, as `damaged: DIGEST`, so that it is equal only to the same damage.
 */
export function readRefs(read: Read, list: (directory: string) => string[]): Map<string, string> {
  const refs: Refs = new Map();
  const take = (path: string, parse: (bytes: Buffer) => void, bytes = read(path)) => {
    const isSound =
      bytes !== undefined &&
      bytes.length <= MAX_BYTES &&
      unlessDamaged(() => {
        parse(bytes);
        return true;
      });
    if (!isSound) refs.set(path, damage(bytes));
  };

  const head = read('HEAD');
  const isStub = head !== undefined && looseValue(head) === HEAD_STUB;
  if (usesTables(read('config')) ?? isStub) {
    // Without it, git does not take the directory for a repository.
    if (!isStub) refs.set('./HEAD', damage(head));
    const addTable = tableAdder(refs);
    take(TABLE_LIST, (bytes) => {
      for (const name of parseTableList(bytes)) take(`reftable/${name}`, addTable);
    });
    return refs;
  }

  const packed = read('packed-refs');
  if (packed) take('packed-refs', (bytes) => addPacked(refs, bytes), packed);
  if (head) take('HEAD', (bytes) => refs.set('HEAD', parseLoose(bytes)), head);
  for (const path of list('refs')) {
    if (!path.endsWith('.lock')) take(path, (bytes) => refs.set(path, parseLoose(bytes)));
  }
  return refs;
}

/** The setting decides, as in git, or planted tables could stand in front of the real refs. A worktree has none. */
function usesTables(config: Buffer | undefined): boolean | undefined {
  return config && /^[ \t]*refstorage[ \t]*=[ \t]*"?reftable/im.test(config.toString('latin1', 0, MIB));
}

function damage(bytes: Buffer | undefined): string {
  return `damaged: ${bytes ? createHash('sha256').update(bytes).digest('hex') : 'missing'}`;
}

/** What a ref's own file says, however it is spelled. Undefined if it is damaged. */
export function looseValue(bytes: Buffer): string | undefined {
  return unlessDamaged(() => parseLoose(bytes));
}

function parseLoose(bytes: Buffer): string {
  const [, id, target] = (bytes.length <= MAX_NAME_BYTES && LOOSE.exec(bytes.toString('latin1'))) || [];
  if (id) return id.toLowerCase();
  if (target) return `ref: ${decodePath(target)}`;
  throw new Damaged();
}

function addPacked(refs: Refs, bytes: Buffer): void {
  const text = bytes.toString('latin1');
  const line = new RegExp(PACKED, 'y');
  line.lastIndex = text.startsWith('# pack-refs with:') ? text.indexOf('\n') + 1 : 0;
  while (line.lastIndex < text.length) {
    const [, id, name] = line.exec(text) ?? [];
    if (!id || !name || refs.has(decodePath(name))) throw new Damaged();
    refs.set(decodePath(name), id);
  }
}

/** The oldest comes first. */
function parseTableList(bytes: Buffer): string[] {
  if (bytes.length > MIB) throw new Damaged();
  const names = bytes.toString('latin1').split('\n').filter(Boolean);
  if (!names.every((name) => /^\w[\w.-]*$/.test(name)) || new Set(names).size < names.length) throw new Damaged();
  return names;
}

/** Lays each table over those before it, within one allowance for them all. */
function tableAdder(refs: Refs): (table: Buffer) => void {
  let left = 2 * MAX_BYTES;
  return (table) =>
    visitTable(table, (name, value) => {
      left -= RECORD_BYTES + name.length + (value?.length ?? 0);
      if (left < 0 || (value?.length ?? 0) > MAX_NAME_BYTES) throw new Damaged();
      // ORIG_HEAD and its like are git's own notes, and are left out as they are when they are files.
      if (name !== 'HEAD' && !name.startsWith('refs/')) return;
      if (value === undefined) refs.delete(decodePath(name));
      else refs.set(decodePath(name), decodePath(value));
    });
}
