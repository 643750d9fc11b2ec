import { decodePath, encodePath } from './encoding.ts';
import { asLines, GitFailed } from './host-git.ts';
import { readEntries } from './index-reader.ts';
import { type Content, contentKey, GITLINK, Ledger } from './ledger.ts';
import type { Objects } from './objects.ts';
import { headOf, isId, type Refs, resolved } from './ref-files.ts';
import type { Checkout } from './repository.ts';
import type { Sides } from './sides.ts';
import { type Change, changesBetween, changesIn, contentOf } from './trees.ts';

const LINK = '120000';
const MAX_GUARDED = 10_000;
const PATHS_AT_ONCE = 200;

export interface Objection extends Change {
  absolute: string;
  isHidden: boolean;
}

/** Finds the content that must not reach the user's index or checked-out branch before they have accepted it. */
export class Gate {
  hasObjected = false;
  readonly #sides: Sides;
  readonly #objects: Objects;
  readonly #checkouts: Checkout[];
  readonly #refs: Refs;
  readonly #ledger: Ledger;

  /** Judges by the user's refs as they are now, before the round moves any. */
  constructor(sides: Sides, objects: Objects, checkouts: Checkout[], refs: Refs) {
    this.#sides = sides;
    this.#objects = objects;
    this.#checkouts = checkouts;
    this.#refs = new Map(refs);
    this.#ledger = new Ledger(sides.options.ledgers, sides.repository.common);
  }

  /** Notes what new commits bring. Once a ref reaches them, they would otherwise pass for the user's own history. */
  async record(ids: string[]): Promise<void> {
    // A run can give a checkout to a repository that has none yet.
    const checkouts =
      this.#checkouts.length > 0 ? this.#checkouts : [{ entry: '', root: this.#sides.options.workspace }];
    const changes = await changesIn(this.#objects, await this.#objects.beyondTips(ids));
    for (const checkout of checkouts) await this.objections(checkout, changes);
  }

  async toMove(checkout: Checkout, from: string | undefined, to: string | undefined): Promise<Objection[]> {
    return to ? this.objections(checkout, await changesBetween(this.#objects, from, to)) : [];
  }

  async objections(checkout: Checkout, changes: Change[]): Promise<Objection[]> {
    const { isHeld, isHidden, leadsToHeld, isOnHost } = this.#sides.options;
    const guarded = new Map<string, Objection>();
    for (const change of changes) {
      const absolute = `${checkout.root}/${decodePath(change.path)}`;
      const objection = { ...change, absolute, isHidden: isHidden(absolute) };
      const isWayIn = change.mode === GITLINK || (change.mode === LINK && leadsToHeld?.(absolute));
      if (objection.isHidden || isWayIn || isHeld(absolute)) guarded.set(contentKey(change), objection);
    }
    if (guarded.size > MAX_GUARDED) throw new GitFailed('it changes too many held files');
    let left = [...guarded.values()].filter(
      (content) =>
        !this.#ledger.has('accepted', content) && (content.isHidden || !isOnHost?.(content.absolute, content)),
    );
    left = await without(left, (paths) => this.#inUse(checkout, paths));
    // An old commit with a hidden path is no safer: checking it out replaces the user's file.
    const isSettled = (content: Objection) => content.isHidden || this.#ledger.has('unaccepted', content);
    const [settled, open] = [left.filter(isSettled), left.filter((content) => !isSettled(content))];
    left = [...settled, ...(await without(open, (paths) => this.#inHistory(paths)))];
    for (const content of left) this.#ledger.add('unaccepted', content);
    this.hasObjected ||= left.length > 0;
    return left;
  }

  async #inUse({ entry }: Checkout, paths: string[]): Promise<Content[]> {
    const head = resolved(this.#refs, this.#refs.get(headOf(entry)));
    const staged = readEntries(this.#sides.host.at(entry), this.#sides.idBytes)?.table.around(
      new Set(paths.map(encodePath)),
    );
    return [...[...(staged?.values() ?? [])].flat(), ...(head ? await contentOf(this.#objects, head, paths) : [])];
  }

  async #inHistory(paths: string[]): Promise<Content[]> {
    const tips = [...this.#refs].filter(([name, id]) => isId(id) && !name.startsWith('refs/lea/')).map(([, id]) => id);
    // A history that cannot be searched vouches for nothing.
    return tips.length > 0 ? changesIn(this.#objects, asLines(tips), paths).catch(() => []) : [];
  }
}

async function without(objections: Objection[], find: (paths: string[]) => Promise<Content[]>): Promise<Objection[]> {
  const paths = [...new Set(objections.map(({ path }) => decodePath(path)))];
  const found = new Set<string>();
  for (let at = 0; at < paths.length; at += PATHS_AT_ONCE) {
    for (const content of await find(paths.slice(at, at + PATHS_AT_ONCE))) found.add(contentKey(content));
  }
  return objections.filter((content) => !found.has(contentKey(content)));
}
