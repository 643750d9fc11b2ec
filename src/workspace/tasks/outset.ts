import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { LeaError } from '../../errors.ts';
import { damageTo, readStored, writeStored } from '../../system/files.ts';
import { childOf } from '../../system/names.ts';
import { NOTES, SEQUENCES } from '../git/carry-operations.ts';
import { STASH_LOG } from '../git/carry-stash.ts';
import type { GitFiles } from '../git/files.ts';
import { type Entry, parseEntries } from '../git/index-entries.ts';
import { readEntries } from '../git/index-reader.ts';
import { headOf, isId, readAllRefs, resolved } from '../git/ref-files.ts';
import { keyOf } from '../git/repository.ts';
import type { Sides } from '../git/sides.ts';
import type { Task } from './store.ts';

/*
 * What a task's git directories named before anything ran there. Only this decides what goes to another machine: a run
 * knows the id of a hidden file's content, and could ask for it by a ref or an index entry.
 */

const MAX_BYTES = 64 * 1024 ** 2;

const repositorySchema = z.object({
  common: z.string(),
  /** The user's object directories. */
  objects: z.array(z.string()),
  idBytes: z.number(),
  isPartial: z.boolean(),
  shallow: z.string(),
  /** In its refs, its reflogs and an operation that is under way. Some may be of no object. */
  ids: z.array(z.string()),
  checkouts: z.array(z.object({ root: z.string(), head: z.string().optional(), hasIndex: z.boolean() })),
});

const outsetSchema = z.object({
  version: z.literal(1),
  /** The user's hidden files, with those that no pattern fits, such as what a link leads to. */
  hidden: z.array(z.string()),
  /** Those that a pattern fits, and that are not hidden since git tracks them. */
  tracked: z.array(z.string()),
  /** Those that lea wrote in the place of hidden ones. */
  given: z.array(z.string()),
  repositories: z.array(repositorySchema),
});

type Stored = z.infer<typeof outsetSchema>;
export type Secrets = Pick<Stored, 'hidden' | 'tracked' | 'given'>;

export interface RepositoryOutset extends Omit<Stored['repositories'][number], 'checkouts'> {
  checkouts: { root: string; head?: string | undefined; index: Pick<Entry, 'path' | 'mode' | 'id'>[] }[];
}

export interface Outset extends Secrets {
  repositories: RepositoryOutset[];
}

export function writeOutset(task: Task, all: Sides[], secrets: Secrets): void {
  const repositories = all.map(({ own, repository: { common, objects, checkouts }, idBytes, isPartial }) => {
    const entries = checkouts.map(({ entry }) => entry);
    const others = own.kind('worktrees') === 'directory' ? own.names('worktrees') : [];
    const refs = readAllRefs(own, [...entries, ...others.map((name) => `worktrees/${name}`)], false);
    const texts = [...refs.values(), ...notesIn(own, entries).map((path) => own.text(path, MAX_BYTES) ?? '')];
    const named = texts.flatMap((text) => text.match(new RegExp(`\\b[0-9a-f]{${2 * idBytes}}\\b`, 'g')) ?? []);
    return {
      ...{ common, objects, idBytes, isPartial },
      shallow: own.text('shallow', MAX_BYTES) ?? '',
      ids: [...new Set(named.filter(isId))].sort(),
      checkouts: checkouts.map(({ entry, root }) => {
        const index = readEntries(own.at(entry), idBytes)?.table.bytes;
        if (index) writeFileSync(indexOf(task, root), index);
        return { root, head: resolved(refs, refs.get(headOf(entry))), hasIndex: index !== undefined };
      }),
    };
  });
  const stored: Stored = { version: 1, ...secrets, repositories };
  writeStored(task.outset, stored);
}

export function readOutset(task: Task): Outset {
  const stored = readStored(task.outset, outsetSchema, task.fix);
  if (!stored) {
    throw new LeaError(
      `The task ${task.name} was made by an earlier lea, which did not note what must stay on this machine.`,
      'Continue it with another backend, or start a new task.',
    );
  }
  const indexAt = (path: string, idBytes: number) => {
    const entries = existsSync(path) ? parseEntries(readFileSync(path), idBytes, () => undefined) : undefined;
    if (!entries) throw damageTo(path, task.fix);
    return entries.map(({ path, mode, id }) => ({ path, mode, id }));
  };
  const repositories = stored.repositories.map((repository) => ({
    ...repository,
    checkouts: repository.checkouts.map(({ root, head, hasIndex }) => ({
      ...{ root, head },
      index: hasIndex ? indexAt(indexOf(task, root), repository.idBytes) : [],
    })),
  }));
  return { ...stored, repositories };
}

function indexOf(task: Task, root: string): string {
  return join(task.directory, `index-${keyOf(root)}`);
}

/** The files beside the refs that name commits. A patch names blobs, with no path to judge them by. */
function notesIn(own: GitFiles, entries: string[]): string[] {
  const below = (path: string) => (own.kind(path) === 'directory' ? own.walk(path) : []);
  const paths = ['', ...entries].flatMap((entry) => [
    ...['logs/HEAD', ...NOTES].map((name) => childOf(entry, name)),
    ...SEQUENCES.flatMap((name) => below(childOf(entry, name))),
  ]);
  return [...new Set([STASH_LOG, ...paths])].filter((path) => !isPatch(path));
}

/** What `git rebase` and `git am` keep of the changes that they have yet to make. */
export function isPatch(path: string): boolean {
  return /(^|\/)rebase-(merge|apply)\/(patch|\d+)$/.test(path);
}
