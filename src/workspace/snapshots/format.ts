import * as z from 'zod';

const hash = z.string().regex(/^[0-9a-f]{64}$/);
/** A file's number and time of birth, which stay with it when it is moved. */
const inode = z.string().optional();
const access = { mode: z.number(), uid: z.number(), gid: z.number(), inode };

export const entrySchema = z.object({
  name: z.string(),
  kind: z.enum(['file', 'link']),
  ...access,
  size: z.number(),
  /** The object with a file's bytes or a link's target. */
  content: hash,
  changed: z.number(),
  /** While a file's status gives the same stamp, it need not be read again. */
  stamp: z.string().optional(),
});

/** The files and links of one directory. Its hash shows that it is as lea wrote it. */
export const listingSchema = z.object({ version: z.literal(1), entries: z.custom<Entry[]>(Array.isArray) });

export interface Folder extends Pick<Entry, keyof typeof access | 'stamp'> {
  path: string;
  listing: string;
  /** Only for one that may be skipped while it is quiet. */
  identity?: string | undefined;
  /** With `identity`: a sum of its files' change times. */
  times?: number | undefined;
  /** Only for one that git ignores: what its own files count towards the limit. */
  weight?: number | undefined;
}

const gapSchema = z.object({
  path: z.string(),
  why: z.enum(['rebuilt', 'scratch', 'too large', 'unreadable', 'special', 'ignored', 'hidden']),
  inode,
});

const scopeSchema = z.object({ limit: z.number(), scratch: z.array(z.string()) });

/** What is checked out. A detached HEAD has no branch, and a new branch no commit. */
const headSchema = z.object({
  branch: z.string().optional(),
  commit: z.string().optional(),
  /** The objects with the index and with git's notes of a merge or a rebase, by path. */
  files: z.record(z.string(), hash),
  /** The object that lists the branches, the tags and the stash. */
  refs: hash,
});

/** A whole workspace. Directories that have not changed share their listings with earlier trees. */
export const treeSchema = z.object({
  version: z.literal(1),
  // A tree's hash shows that it is as lea wrote it, and checking thousands of folders would slow every launch.
  folders: z.custom<Folder[]>(Array.isArray),
  gaps: z.array(gapSchema),
  /** The ignore rules that it was taken under, by directory. */
  rules: z.array(z.tuple([z.string(), z.string()])),
  /** A tree without one has no inodes, and leaves out what git ignores. */
  scope: scopeSchema.optional(),
  /** When the scan began. What was born earlier is not the work of the run that followed. */
  began: z.number().optional(),
  /** Only where the git directory lies outside the workspace. */
  head: headSchema.optional(),
});

export const snapshotSchema = z.object({
  version: z.literal(1),
  /** The run's id, if it was taken for one. */
  id: z.string().regex(/^[0-9a-f]+$/),
  before: z.enum(['run', 'undo']),
  program: z.string(),
  taken: z.string(),
  /** When its run or undo was over. A monitor that is killed does not say. */
  ended: z.string().optional(),
  tree: hash,
  /** The process that is to end it. */
  holder: z.object({ pid: z.number(), birth: z.string() }).optional(),
  /** Whether its run could write to each path of the workspace that is a mount. The nearest one decides. */
  writable: z.array(z.tuple([z.string(), z.boolean()])).optional(),
  /** The only paths that it wrote, where that is known, as it is of `lea apply`. */
  only: z.array(z.string()).optional(),
  /** What its run did, counted as it ended. */
  outcome: z.object({ changed: z.number(), refsChanged: z.boolean() }).optional(),
  /** The snapshot that its undo took the whole workspace back to, once it has. */
  undidTo: z.string().optional(),
});

export type Entry = z.infer<typeof entrySchema>;
/** A path that is there, but of which a tree holds nothing. */
export type Gap = z.infer<typeof gapSchema>;
/** `workspace.snapshotLimit` in bytes, and `workspace.scratch`. */
export type Scope = z.infer<typeof scopeSchema>;
export type Head = z.infer<typeof headSchema>;
export type Outcome = NonNullable<Snapshot['outcome']>;
export type Tree = z.infer<typeof treeSchema>;
export type Snapshot = z.infer<typeof snapshotSchema>;
