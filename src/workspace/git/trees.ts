import { createHash } from 'node:crypto';
import type { Content } from './ledger.ts';
import type { Objects } from './objects.ts';

const RAW = ['-r', '-z', '--raw', '--no-abbrev', '--no-renames', '--no-commit-id', '--ignore-submodules=none'];

type Reader = Pick<Objects, 'read'>;

export interface Change extends Content {
  before?: string | undefined;
}

/** What one commit has that another does not. Removals are left out. */
export async function changesBetween(objects: Objects, from: string | undefined, to: string): Promise<Change[]> {
  const emptyTree = createHash(to.length === 40 ? 'sha1' : 'sha256')
    .update('tree 0\0')
    .digest('hex');
  return from === to ? [] : parseRaw(await objects.read(['diff-tree', ...RAW, from ?? emptyTree, to]));
}

/** What each commit that rev-list gives for `revisions` has that none of its parents does. */
export async function changesIn(objects: Reader, revisions: string, paths: string[] = []): Promise<Change[]> {
  const only = paths.length > 0 ? ['--', ...paths] : [];
  const input = await objects.read(['rev-list', '--stdin', '--full-history', ...only], { input: revisions });
  return input.length > 0
    ? parseRaw(await objects.read(['diff-tree', '--stdin', '--root', '-c', ...RAW, ...only], { input }))
    : [];
}

export async function contentOf(objects: Reader, tree: string, paths: string[] = []): Promise<Content[]> {
  const listing = await objects.read(['ls-tree', '-r', '-z', tree, '--', ...paths]);
  return [...listing.toString('latin1').matchAll(/(\d+) \w+ (\w+)\t([^\0]*)\0/g)].map(
    ([, mode = '', id = '', path = '']) => ({ mode, id, path }),
  );
}

/** A record has a colon for each parent, then the modes and the ids, with the result's last. */
function parseRaw(output: Buffer): Change[] {
  const changes: Change[] = [];
  for (const [, colons = '', record = '', path = ''] of output
    .toString('latin1')
    .matchAll(/(:+)([^\0]*)\0([^\0]*)\0/g)) {
    const fields = record.split(' ');
    const [mode = '', before = '', id = ''] = [colons.length, colons.length + 1, 2 * colons.length + 1].map(
      (at) => fields[at],
    );
    if (/[^0]/.test(mode)) changes.push({ path, mode, id, before: /[^0]/.test(before) ? before : undefined });
  }
  return changes;
}
