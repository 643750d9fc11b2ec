import { createHash } from 'node:crypto';
import { join, relative } from 'node:path';
import * as z from 'zod';
import { isWithin } from '../../policy/paths.ts';

const checkoutSchema = z.object({
  /** Its own part of the git directory: the empty path for the main checkout, or `worktrees/NAME`. */
  entry: z.string(),
  root: z.string(),
});

const repositorySchema = z.object({
  /** The git directory that all its checkouts share. */
  common: z.string(),
  /** Those in the workspace. */
  checkouts: z.array(checkoutSchema),
  /** Its object directory, then its alternates. */
  objects: z.array(z.string()),
  /** Those of `objects` that have LFS objects beside them. */
  withLfs: z.array(z.string()),
  /** Those of `objects` that name alternates. */
  withAlternates: z.array(z.string()),
});

export const layoutSchema = z.object({
  workspace: z.string(),
  repositories: z.array(repositorySchema),
  /** Each `.git` that is a file, and leads to one of the repositories. */
  gitfiles: z.array(z.string()),
  /** Each that is a link. No mount can hold a link in place, so these must be watched. */
  links: z.array(z.string()),
  /** The locations outside the workspace that are used. */
  outside: z.array(z.string()),
  /** Pointers that mount nothing. */
  refused: z.array(z.object({ path: z.string(), why: z.string() })),
  /** Git directories that get no private copy. */
  shared: z.array(z.string()),
});

export type Checkout = z.infer<typeof checkoutSchema>;
export type Repository = z.infer<typeof repositorySchema>;
export type Layout = z.infer<typeof layoutSchema>;

/** A name for a file that stands for some text. */
export function keyOf(text: string | Buffer): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}

/** The outermost git directory that holds this one, as a superproject's holds a submodule's. Only that is mounted. */
export function outermost({ repositories }: Layout, common: string): string {
  return repositories.reduce((top, other) => (isWithin(top, other.common) ? other.common : top), common);
}

/** Where the private copy of a git directory is kept on the host. */
export function privatePath(layout: Layout, directory: string, common: string): string {
  const top = outermost(layout, common);
  return join(directory, 'private', keyOf(top), relative(top, common));
}

/** Where an object directory of the user's is seen, from the outermost git directory. */
export function borrowedPath(objects: string): string {
  return `borrowed/${keyOf(objects).slice(0, 12)}/objects`;
}

export function lfsBeside(objects: string): string {
  return join(objects, '../lfs/objects');
}
