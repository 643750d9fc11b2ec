import { isTable } from '../protocol/seed.ts';

// In these lists the order is the meaning, so two versions cannot be mixed.
const COMMAND_LINES = ['args', 'notify'];

/** Makes the change from `base` to `theirs` in `ours`. Where both changed one value, theirs wins. */
export function reconcile(base: unknown, ours: unknown, theirs: unknown, name = ''): unknown {
  if (same(base, theirs)) return ours;
  if (same(base, ours)) return theirs;
  if (isTable(ours) && (theirs === undefined || isTable(theirs))) {
    const before = isTable(base) ? base : {};
    const members = Object.keys({ ...ours, ...theirs })
      .map((key) => [key, reconcile(before[key], ours[key], theirs?.[key], key)])
      .filter(([, value]) => value !== undefined);
    return Object.fromEntries(members);
  }
  if (Array.isArray(ours) && (theirs === undefined || Array.isArray(theirs)) && !COMMAND_LINES.includes(name)) {
    const before = Array.isArray(base) ? base : [];
    const kept = ours.filter((item) => !has(before, item) || has(theirs ?? [], item));
    return [...kept, ...(theirs ?? []).filter((item) => !has(before, item) && !has(ours, item))];
  }
  return theirs;
}

export function same(one: unknown, other: unknown): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}

function has(list: unknown[], item: unknown): boolean {
  return list.some((each) => same(each, item));
}
