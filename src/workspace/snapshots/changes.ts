import type { FileChange } from '../../protocol/task-status.ts';
import { decodeName } from '../../system/names.ts';
import { type FileState, MAX_JUDGED_BYTES, mayBeRisky, risksOf } from '../risks/judge.ts';
import type { Difference, Item } from './compare.ts';
import type { Snapshot } from './format.ts';
import type { Objects } from './objects.ts';
import { MAX_PATCH_BYTES, patchOf } from './patches.ts';
import { findRenames } from './renames.ts';
import type { SnapshotStore } from './store.ts';

export interface Change extends FileChange {
  /** Whether it was written once the snapshot's run had ended, so perhaps by the user. */
  afterRun: boolean;
}

type Contents = Pick<SnapshotStore, 'objects' | 'workspace'>;

/** Risky changes come first. */
export function describeChanges(
  store: Contents,
  snapshot: Pick<Snapshot, 'ended'>,
  differences: Difference[],
  withPatch = false,
): Change[] {
  const ended = snapshot.ended === undefined ? Number.POSITIVE_INFINITY : Date.parse(snapshot.ended);
  const renames = findRenames(store.objects, differences);
  const sources = new Map(renames.map(({ from, to }) => [to.path, from]));
  const targets = new Map(renames.map(({ from, to }) => [from.path, to]));
  const judged = differences.map((difference) => ({ difference, risks: risksIn(store, difference) }));
  judged.sort((one, other) => Number(other.risks.length > 0) - Number(one.risks.length > 0));

  let room = MAX_PATCH_BYTES;
  return judged.map(({ difference, risks }): Change => {
    const { path, before, after } = difference;
    const [source, target] = [sources.get(path), targets.get(path)];
    const kind = (after ?? before)?.kind ?? 'gap';
    const change: Change = {
      path: path || '.',
      status: !before ? 'added' : !after ? 'deleted' : 'modified',
      kind: kind === 'gap' ? 'other' : kind,
      risks,
      afterRun: after !== undefined && 'changed' in after && Math.floor(after.changed) > ended,
      ...(source && { renamedFrom: source.path }),
      ...(target && { renamedTo: target.path }),
    };
    if (!withPatch) return change;
    const patch = target
      ? ''
      : patchOf(store.objects, { path, before: source?.entry ?? before, after }, room, source?.path);
    room -= patch.length;
    return { ...change, patch };
  });
}

/** For showing: of a rename's two entries, the added one stands for both. */
export function joinRenames<T extends Pick<Change, 'renamedTo'>>(changes: T[]): T[] {
  return changes.filter(({ renamedTo }) => renamedTo === undefined);
}

function risksIn({ objects, workspace }: Contents, { path, before, after }: Difference): Change['risks'] {
  if (!after || (after.kind !== 'link' && !mayBeRisky(path))) return [];
  return risksOf(path, stateOf(objects, before), stateOf(objects, after), workspace).map(({ what, why }) => ({
    what,
    why,
  }));
}

function stateOf(objects: Objects, item: Item | undefined): FileState | undefined {
  if (!item || item.kind === 'directory') return undefined;
  if (item.kind === 'gap') return { kind: 'unread', stamp: item.why };
  if (item.kind === 'link') return { kind: 'link', target: decodeName(objects.read(item.content)) };
  if (item.size > MAX_JUDGED_BYTES) return { kind: 'unread', stamp: item.content };
  return { kind: 'file', content: objects.read(item.content), mode: item.mode };
}
