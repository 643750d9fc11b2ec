import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { messageOf } from '../../errors.ts';
import { isWithin } from '../../policy/paths.ts';
import { plainText } from '../../policy/text.ts';
import { readReplaceable, writeStored } from '../../system/files.ts';
import { childOf } from '../../system/names.ts';
import { readBase, type Withheld, writeBase } from './base.ts';
import { forgetIndexBase } from './carry-index.ts';
import { SEQUENCES } from './carry-operations.ts';
import { type Carried, carryRepository } from './carry-repository.ts';
import { isCheckoutOf } from './checkouts.ts';
import { GITLINK, Ledger } from './ledger.ts';
import { isIntact, makeMountPoints, mendMirror } from './mirror.ts';
import { labelOf } from './ref-plan.ts';
import { type Checkout, type Layout, layoutSchema, type Repository } from './repository.ts';
import { type CarrierOptions, type Sides, sidesOf } from './sides.ts';
import { namePaths, THE_INDEX } from './waiting.ts';

export type { CarrierOptions } from './sides.ts';

const MAX_REPOSITORIES = 1000;
const MAX_TRIES = 10;
const RETRY_MS = 200;
/** What changes in a git directory without there being anything to carry. */
const QUIET =
  /^(worktrees\/[^/]+\/)?(objects|lfs|borrowed|hooks|modules|rr-cache|fsmonitor--daemon|logs\/(?!refs(\/stash)?$).*)(\/|$)/;
const UNDER_WAY = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase or `git am`',
  sequencer: 'cherry-pick or revert',
  BISECT_START: 'bisect',
};

const storedSchema = z.object({ version: z.literal(1), layout: layoutSchema, pending: z.array(z.string()) });

export interface Waiting {
  /** "the index", "branch main" or "HEAD". */
  what: string;
  path: string;
  /** The mode and the blob's id. */
  key: string;
  before: Buffer | undefined;
  after: Buffer | undefined;
  mode: string;
}

/** Keeps one sandbox's private git directories in step with the user's. Calls must not overlap. */
export class Carrier {
  readonly #options: CarrierOptions;
  readonly #seen = new Map<string, string>();
  readonly #failures = new Set<string>();

  constructor(options: CarrierOptions) {
    this.#options = options;
  }

  /** Before each start, while nothing runs. Tells whether it left something for the next `carry`, as it does its messages. */
  async prepare(layout: Layout): Promise<boolean> {
    const { directory } = this.#options;
    mkdirSync(join(directory, 'private'), { recursive: true, mode: 0o700 });
    const earlier = this.#stored();
    // What is left of a repository that the new layout lacks would otherwise never come out.
    const isKept = ({ common }: Repository) => layout.repositories.some((other) => other.common === common);
    const left = earlier?.layout.repositories.every(isKept)
      ? earlier.pending
      : (await this.carry({ isIdle: true })).messages;
    this.#store(layout, left);
    const outerFirst = layout.repositories.toSorted((a, b) => a.common.length - b.common.length);
    for (const repository of outerFirst) mendMirror(sidesOf(this.#options, layout, repository));
    makeMountPoints(layout, directory);
    this.#seen.clear();
    const { messages, again } = await this.carry({ isIdle: true });
    if (messages.length > 0) this.#store(this.#stored()?.layout ?? layout, messages);
    return again;
  }

  /** For private directories that are never carried again. Gives what it has to say. */
  async prepareOnce(layout: Layout): Promise<string[]> {
    const said: string[] = [];
    for (let [tries, again] = [0, await this.prepare(layout)]; again && tries < MAX_TRIES; tries++) {
      await sleep(RETRY_MS);
      const round = await this.carry({ isIdle: true });
      said.push(...round.messages);
      again = round.again;
    }
    return [...said, ...(this.#stored()?.pending ?? [])];
  }

  /** One round, both ways. With `isIdle` no run is going, so a lock in a private directory is stale. */
  async carry({ isIdle }: { isIdle: boolean }): Promise<Carried> {
    const stored = this.#stored();
    if (!stored) return { messages: [], again: false };
    const { layout, pending } = stored;
    const { repositories } = layout;
    const isKnown = (common: string) => repositories.some((repository) => repository.common === common);
    const adopt = (repository: Repository) => {
      if (repositories.length >= MAX_REPOSITORIES) throw new Error('there are too many repositories');
      if (!isKnown(repository.common)) repositories.push(repository);
      this.#store(layout, pending);
    };
    const result: Carried = { messages: [...pending], again: false };
    // This also reaches those that are adopted on the way.
    for (const repository of repositories) {
      try {
        const sides = sidesOf(this.#options, layout, repository);
        const { messages, again } = await carryRepository(sides, { isIdle, isKnown, adopt, seen: this.#seen });
        result.messages.push(...messages);
        result.again ||= again;
      } catch (error) {
        // As on a full disk, where what was said cannot be stored.
        const message = plainText(`git's state could not be carried: ${messageOf(error)}.`);
        if (!this.#failures.has(message)) result.messages.push(message);
        this.#failures.add(message);
      }
    }
    if (pending.length > 0) this.#store(layout, []);
    return result;
  }

  /** Whether a run has wrecked a private directory, which only `prepare` mends. */
  get isDamaged(): boolean {
    return this.#sides().some((sides) => sides.host.kind('HEAD') === 'file' && !isIntact(sides));
  }

  /** The trees in which a change calls for a round. A round may add to them. */
  watched(): { root: string; skips(relativePath: string): boolean }[] {
    return this.#sides().flatMap(({ host, own, repository }) => {
      const skips = (path: string) =>
        QUIET.test(path)
          ? !isNewModule(path)
          : /(^|\/)\.lea-/.test(path) ||
            repository.checkouts.some(({ root }) => isWithin(root, host.path) && isWithin(join(host.path, path), root));
      return [host, own].map(({ path }) => ({ root: path, skips }));
    });
  }

  /** As of the last round. */
  async waiting(): Promise<Waiting[]> {
    const items: Waiting[] = [];
    for (const [sides, { what, path, mode, id, before }] of this.#withheld()) {
      const blob = async (name: string | undefined) => {
        if (name && mode === GITLINK) return Buffer.from(`Subproject commit ${name}\n`);
        return name
          ? sides
              .git()(['cat-file', 'blob', name])
              .catch(() => undefined)
          : undefined;
      };
      items.push({ what, path, key: `${mode} ${id}`, mode, before: await blob(before), after: await blob(id) });
    }
    return items;
  }

  /** Just this content at just these paths. The next round brings it. */
  accept(items: Pick<Waiting, 'path' | 'key'>[]): void {
    for (const [{ host }, { path, name, mode, id }] of this.#withheld()) {
      if (!items.some((item) => item.path === path && item.key === `${mode} ${id}`)) continue;
      new Ledger(this.#options.ledgers, host.path).add('accepted', { path: name, mode, id });
    }
    this.#seen.clear();
  }

  /** With no base, the user's side wins the next round, and the sandbox's tip is kept as in any clash. */
  discard(items: Pick<Waiting, 'path' | 'what'>[]): void {
    for (const sides of this.#sides()) {
      const base = readBase(sides.state);
      const chosen = base?.waiting.filter(({ path, what }) =>
        items.some((one) => one.path === path && one.what === what),
      );
      if (!base || !chosen?.length) continue;
      for (const name of base.refs.keys())
        if (chosen.some(({ what }) => what === labelOf(name))) base.refs.delete(name);
      writeBase(sides.state, base);
      const staged = chosen.filter(({ what }) => what === THE_INDEX);
      for (const { entry, root } of checkoutsOf(sides)) {
        if (staged.some(({ path }) => isWithin(path, root))) forgetIndexBase(sides, entry);
      }
    }
    this.#seen.clear();
  }

  /** Forgets the rebases and the like that runs have begun since a time. No run may be going. */
  abandonSince(time: number): void {
    for (const sides of this.#sides()) {
      const paths = checkoutsOf(sides).flatMap(({ entry }) => SEQUENCES.map((name) => childOf(entry, name)));
      for (const path of paths.filter((one) => !sides.host.kind(one))) {
        const stats = sides.own.stats(path);
        if (stats && (stats.birthtimeMs || stats.ctimeMs) >= time) sides.own.remove(path);
      }
    }
  }

  /** What to say at the end of a run. */
  unfinished(): string[] {
    const operations = this.#sides().flatMap((sides) =>
      checkoutsOf(sides).flatMap(({ entry, root }) =>
        Object.entries(UNDER_WAY)
          .filter(([name]) => sides.own.kind(childOf(entry, name)) && !sides.host.kind(childOf(entry, name)))
          .map(
            ([, what]) =>
              `A ${what} is under way in the sandbox, in ${root}. Finish or abort it there, with \`lea shell\`.`,
          ),
      ),
    );
    const waiting = this.#withheld().map(([, item]) => item);
    const places = [...new Set(waiting.map(({ what }) => what))].join(' and ');
    const paths = namePaths(
      this.#options.workspace,
      waiting.map(({ path }) => path),
    );
    const waits = paths ? [`In git, a change to ${paths} in ${places} waits for \`lea accept\`.`] : [];
    return [...new Set([...operations, ...waits])].map(plainText);
  }

  /** The paths in the workspace that the user's settings make git run or read. */
  heldBySettings(): string[] {
    return [...new Set(this.#sides().flatMap(({ state }) => readBase(state)?.heldBySettings ?? []))];
  }

  /** Whether a `.git` file leads, as it stands now, to the git directory of a checkout that is carried. */
  knows(gitfile: string): boolean {
    return this.#sides().some((sides) =>
      checkoutsOf(sides).some(
        ({ entry, root }) =>
          join(root, '.git') === gitfile && isCheckoutOf(this.#options, root, join(sides.host.path, entry)),
      ),
    );
  }

  #withheld(): [Sides, Withheld][] {
    return this.#sides().flatMap((sides) =>
      (readBase(sides.state)?.waiting ?? []).map((item): [Sides, Withheld] => [sides, item]),
    );
  }

  #sides(): Sides[] {
    const layout = this.#stored()?.layout;
    return layout?.repositories.map((repository) => sidesOf(this.#options, layout, repository)) ?? [];
  }

  #stored(): z.infer<typeof storedSchema> | undefined {
    return readReplaceable(join(this.#options.directory, 'layout.json'), storedSchema);
  }

  #store(layout: Layout, pending: string[]): void {
    const stored = { version: 1, layout, pending };
    writeStored(join(this.#options.directory, 'layout.json'), stored);
  }
}

/** Known submodules are watched by themselves, so here it is enough to see one being set up. */
function isNewModule(path: string): boolean {
  return /^(worktrees\/[^/]+\/)?modules(\/|$)/.test(path) && !/\/(objects|lfs|hooks|logs|refs)(\/|$)/.test(path);
}

function checkoutsOf({ repository, state }: Sides): Checkout[] {
  const later = [...(readBase(state)?.entries ?? [])]
    .filter(([, root]) => root)
    .map(([entry, root]) => ({ entry, root }));
  return [...repository.checkouts, ...later];
}
