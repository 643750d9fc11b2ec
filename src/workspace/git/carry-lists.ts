import { relative } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { childOf } from '../../system/names.ts';
import { setOrDelete } from './base.ts';
import { asLines } from './host-git.ts';
import type { Round } from './round.ts';

const MAX_BYTES = 16 * 1024 ** 2;

/** The user's files of lines that go in, each as the sandbox is to have it. */
export function listsFor({
  host,
  checkouts,
  options,
}: Pick<Round, 'host' | 'checkouts' | 'options'>): Map<string, string> {
  const paths = [
    'shallow',
    'info/exclude',
    'info/attributes',
    ...checkouts.map(({ entry }) => childOf(entry, 'info/sparse-checkout')),
  ];
  const lists = new Map(paths.map((path) => [path, host.text(path, MAX_BYTES) ?? '']));
  const ignored = (options.ignored?.() ?? []).flatMap((path) =>
    checkouts
      .filter(({ root }) => isWithin(path, root) && !path.includes('\n'))
      .map(({ root }) => `/${relative(root, path).replace(/[\\*?[ ]/g, '\\$&')}`),
  );
  return lists.set('info/exclude', asLines([...linesIn(lists.get('info/exclude')), ...new Set(ignored.sort())]));
}

/** When the user changes a list, the sandbox gets it with the lines that it had added itself. */
export function bringListsIn(round: Round): void {
  const { own, base } = round;
  for (const [path, text] of round.canBringIn ? listsFor(round) : []) {
    const was = base.files.get(path) ?? '';
    if (text === was) continue;
    const stamp = own.stamp(path);
    const known = new Set([...linesIn(was), ...linesIn(text)]);
    const added = path.endsWith('sparse-checkout')
      ? []
      : linesIn(own.text(path, MAX_BYTES)).filter((line) => !known.has(line));
    const merged = asLines([...linesIn(text), ...added]);
    if (own.swap(path, merged || undefined, { isUnchanged: () => own.stamp(path) === stamp }))
      setOrDelete(base.files, path, text || undefined);
    else round.retry();
  }
}

function linesIn(text = ''): string[] {
  return text.split('\n').filter(Boolean);
}
