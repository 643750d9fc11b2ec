import { LIST_NAMES, normalForm } from './lists.ts';
import { isTree } from './tree.ts';

/** What one place adds to, and removes from, the list that it inherits. */
export interface ListPatch {
  add: string[];
  remove: string[];
}

/** A list as a file has it, with its entries in normal form. A plain list replaces the inherited one. */
export type WrittenList = string[] | ListPatch;

const CASELESS = ['image.toolchains', 'locks', 'github.repositories'];

/** The one spelling by which the entries of a setting are compared. */
export function normalEntry(setting: string, entry: unknown): string {
  const text = typeof entry === 'string' ? entry : JSON.stringify(entry);
  const list = setting.startsWith('egress.') && LIST_NAMES.find((name) => name === setting.slice('egress.'.length));
  if (list) return normalForm(list, text);
  return CASELESS.includes(setting) ? text.toLowerCase() : text;
}

/** Reads the checked value of a list setting. */
export function writtenList(setting: string, value: unknown): WrittenList | undefined {
  const normal = (list: unknown) => (Array.isArray(list) ? list.map((entry) => normalEntry(setting, entry)) : []);
  if (value === undefined) return undefined;
  return isTree(value) ? { add: normal(value.add), remove: normal(value.remove) } : normal(value);
}

/** The list that results where `written` stands. */
export function applied(inherited: string[], written: WrittenList | undefined): string[] {
  if (written === undefined || Array.isArray(written)) return written ?? inherited;
  const removed = new Set(written.remove);
  return [...new Set([...inherited, ...written.add])].filter((entry) => !removed.has(entry));
}

/** What must be written for a change to hold. A plain list stays one, and nothing inherited is ever copied. */
export function amended(written: WrittenList | undefined, inherited: string[], change: ListPatch): WrittenList {
  if (Array.isArray(written)) return applied(written, change);
  const below = new Set(inherited);
  const added = change.add.filter((entry) => !below.has(entry));
  const removed = change.remove.filter((entry) => below.has(entry));
  return {
    add: applied(written?.add ?? [], { add: added, remove: change.remove }),
    remove: applied(written?.remove ?? [], { add: removed, remove: change.add }),
  };
}
