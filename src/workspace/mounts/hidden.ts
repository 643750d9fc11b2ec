import { dirname, join, relative } from 'node:path';
import * as z from 'zod';
import { isWithin } from '../../policy/paths.ts';
import { Patterns } from '../../policy/patterns.ts';
import { waypoints } from '../../system/links.ts';
import { indexReader } from '../git/lookup.ts';
import { identityAt, Listing, statusAt } from '../listing.ts';

export const hidingSchema = z.object({
  version: z.literal(1),
  /** For each pattern, the names that git tracked when it was first used, and those seen to be the user's since. */
  tracked: z.record(z.string(), z.array(z.string())),
  /** As of the last look. */
  patterns: z.array(z.string()).optional(),
  /** They stay hidden when a run moves a directory above one, or deletes the link that led to one, for as long as a pattern fits `origin`. */
  hidden: z
    .array(
      z.object({ name: z.string(), origin: z.string(), identity: z.string(), parent: z.string(), links: z.number() }),
    )
    .optional(),
});

/** What lea remembers of a workspace's hidden files. Names are from its root. */
export type Hiding = z.infer<typeof hidingSchema>;

export interface HidingInputs {
  workspace: string;
  patterns: string[];
  /** The absolute paths that a pattern fits. */
  secrets: string[];
  /** Whether a file's content is in the user's repository, where a run can read it anyway. */
  isInHistory(path: string): boolean;
  isBusy: boolean;
}

export interface Exposed {
  name: string;
  /** `directory` is one that a listed link leads to. `unlisted` is a `.env` of which the list says nothing. */
  why: 'tracked' | 'directory' | 'public' | 'unlisted';
}

/** Which files to mask. A run can add to an index, so that alone makes no file a tracked one. */
export function findHidden(inputs: HidingInputs, before: Hiding): { hiding: Hiding; exposed: Exposed[] } {
  const { workspace, patterns, isInHistory, isBusy } = inputs;
  const current = new Patterns(patterns);
  const remembered = before.hidden?.filter(({ origin }) => current.coversFile(origin)) ?? [];
  const isInIndex = indexReader(workspace);
  const earlier = Object.entries(before.tracked).map(([entry, names]) => ({ fits: fitting(entry), names }));
  const wasTracked = (name: string) => earlier.every(({ fits, names }) => !fits(name) || names.includes(name));
  const exposed: Exposed[] = [];
  const hidden: string[] = [];

  const ends = inputs.secrets.map((path) => ({ path, end: waypoints(path).at(-1) ?? path }));
  const origins = new Map(ends.map(({ path, end }) => [identityAt(end), path]));
  // A link that a wildcard fits, or that is called `.env`, leads to a Python environment or the like.
  const isNamed = (link?: string) => patterns.some((entry) => entry !== '.env' && join(workspace, entry) === link);
  // A link out of the workspace leads nowhere inside.
  for (const path of new Set([...ends.map(({ end }) => end), ...remembered.map(({ name }) => join(workspace, name))])) {
    const stats = isWithin(path, workspace) && waypoints(path).length === 1 ? statusAt(path) : undefined;
    const name = relative(workspace, path);
    const isNew = !remembered.some((one) => one.name === name);
    if (stats?.isDirectory() && !inputs.secrets.includes(path) && isNamed(origins.get(identityAt(path))))
      exposed.push({ name, why: 'directory' });
    if (!stats || stats.isDirectory() || stats.isSymbolicLink()) continue;
    if (isInIndex(path) && ((isNew && wasTracked(name)) || isInHistory(path))) exposed.push({ name, why: 'tracked' });
    // A run's checkout has just made it, and its index is still to come.
    else if (isBusy && isNew && stats.size > 0 && isInHistory(path)) exposed.push({ name, why: 'public' });
    else hidden.push(name);
  }

  // A list of one's own replaces the default, which is easy to overlook.
  const isUnlisted = current.verdict('.env') === undefined && !hidden.includes('.env');
  if (isUnlisted && statusAt(join(workspace, '.env'))?.isFile()) exposed.push({ name: '.env', why: 'unlisted' });

  const describe = (name: string) => {
    const path = join(workspace, name);
    const [identity = '', parent = ''] = [identityAt(path), identityAt(dirname(path))];
    const fitted = origins.get(identity);
    const known = remembered.find((one) => one.identity === identity) ?? remembered.find((one) => one.name === name);
    const origin = fitted ? relative(workspace, fitted) : (known?.origin ?? name);
    return { name, origin, identity, parent, links: Number(statusAt(path)?.nlink ?? 1) };
  };
  const now = hidden.map(describe);
  // Its mask goes along while the sandbox runs, so the search for one that was moved can wait.
  const moved = remembered.filter(
    ({ name, identity, parent, links }) =>
      now.filter((one) => one.identity === identity).length < links &&
      identityAt(dirname(join(workspace, name))) !== parent,
  );
  const linked = now.filter(
    ({ identity, links }) => links > 1 && !remembered.some((one) => one.identity === identity && one.links === links),
  );
  const found = search(workspace, [...linked, ...(isBusy ? [] : moved)]).filter((name) => !hidden.includes(name));
  // One that is missing may be in the middle of being saved.
  const missing = earlier.flatMap(({ names }) => names).filter((name) => !statusAt(join(workspace, name)));
  const tracked = [
    ...exposed.filter(({ why }) => why === 'tracked').map(({ name }) => name),
    ...new Set(missing.filter((name) => isInIndex(join(workspace, name)))),
  ];
  const listed = [...new Set([...Object.keys(before.tracked), ...patterns.filter((one) => !one.startsWith('!'))])];
  const hiding: Hiding = {
    version: 1,
    tracked: Object.fromEntries(listed.map((entry) => [entry, tracked.filter(fitting(entry))])),
    patterns,
    hidden: [...now, ...found.map(describe), ...(isBusy ? moved : [])].sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
  return { hiding, exposed };
}

function fitting(entry: string): (name: string) => boolean {
  let patterns: Patterns | undefined;
  return (name) => {
    patterns ??= new Patterns([entry]);
    return patterns.coversFile(name);
  };
}

/** Every name that these files have, among installed packages too. */
function search(workspace: string, files: { identity: string }[]): string[] {
  if (files.length === 0) return [];
  const identities = new Set<string | undefined>(files.map(({ identity }) => identity));
  const notes = (name: string) => identities.has(identityAt(join(workspace, name)));
  return [...new Listing(workspace, { enters: () => true, notes }).scan().found];
}
