import { recordOf } from '../../sandbox/record.ts';
import type { Caller } from '../../sandbox/target.ts';
import { hasRunSnapshot, reviewWorkspace } from '../../supervision/undo/undo.ts';
import { joinRenames } from '../../workspace/snapshots/changes.ts';
import type { Methods } from '../api.ts';
import { type Context, type Handlers, method, text } from '../method.ts';

const MOST = { changes: 500, patchCharacters: 2_000_000 };

export function review({ caller }: Context): Pick<Handlers, 'diff'> {
  return { diff: method({ sandbox: text }, ({ sandbox }) => diffOf(caller, sandbox)) };
}

async function diffOf({ paths }: Caller, sandbox: string): Promise<ReturnType<Methods['diff']>> {
  const { files, record } = recordOf(paths, sandbox);
  const target = { files, place: record.place, overrides: record.overrides };
  if (!hasRunSnapshot(target)) return null;
  const review = await reviewWorkspace(target, { patch: true });
  let room = MOST.patchCharacters;
  const all = joinRenames(review.changes);
  const changes = all.slice(0, MOST.changes).map((change) => {
    const size = change.patch?.length ?? 0;
    if (size > room) return { ...change, patch: 'Too much to show here. See: lea diff\n' };
    room -= size;
    return change;
  });
  return {
    ...review,
    changes,
    uncovered: review.uncovered.slice(0, MOST.changes),
    unwritable: review.unwritable.slice(0, MOST.changes),
    omitted: all.length - changes.length,
  };
}
