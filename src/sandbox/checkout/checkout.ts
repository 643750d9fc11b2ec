import { join, relative } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { withLock } from '../../system/lock.ts';
import { Carrier } from '../../workspace/git/carrier.ts';
import { hazardsOf } from '../../workspace/git/hazards.ts';
import { findRepositories, type Layout } from '../../workspace/git/layout.ts';
import { indexReader, isBlob, Lookup } from '../../workspace/git/lookup.ts';
import { Holding, linkTargets, type Scene } from '../../workspace/held/holding.ts';
import { Mover } from '../../workspace/held/move.ts';
import { type HeldChange, HeldStore, type Unit } from '../../workspace/held/store.ts';
import { GuardedPaths, type Inventory } from '../../workspace/inventory.ts';
import { statusAt } from '../../workspace/listing.ts';
import { type Mount, parentsFirst } from '../../workspace/mounts/arrange.ts';
import type { Exposed } from '../../workspace/mounts/hidden.ts';
import type { SandboxFiles } from '../identity.ts';
import { type Cover, fitCovers, keyAt, lostCovers, standingCovers } from './covers.ts';
import { GitCovers } from './git-covers.ts';
import { heldCovers, undeletable } from './held-covers.ts';
import type { CheckoutRules } from './rules.ts';
import { hiddenIdentities, lookForSecrets, mask } from './secrets.ts';

/** `ending`: runs have written since the last look, and none is left. */
export type Activity = 'idle' | 'busy' | 'ending';

export interface Moment {
  /** The notable paths of the workspace's listing. */
  found: Iterable<string>;
  activity: Activity;
  /** The keys of the covers that every guest has. */
  mounted: ReadonlySet<string>;
}

/** What a look at the checkout came to. Names are from the workspace's root. */
export interface Findings {
  hidden: string[];
  exposed: Exposed[];
  /** Hidden files that have gone with a directory. Their masks went along, and lea looks for them when runs end. */
  moved: string[];
  /** What no run can write on the host. */
  held: string[];
  /** What is read-only, since it is too large to copy. */
  oversized: string[];
  changes: HeldChange[];
  /** The copies that runs have made too large to compare. */
  overfull: string[];
  /** Whole paths that git inside is to ignore. */
  ignored: string[];
  /** Whole paths that need a cover or else watching: held and hidden files, and repositories without a private copy. */
  guarded: string[];
  /** Exceptions within held directories, which go to the host when no run is using them. */
  exceptions: { from: string; to: string }[];
  /** Whether the host has empty files or directories that are only there to be mounted on. */
  hasMountPoints: boolean;
  /** Whether a new held file waits that has none. */
  lacksMountPoints: boolean;
  covers: Cover[];
}

/** The user's checkout, and what the sandbox has in place of its git directories, held files and hidden files. */
export class Checkout {
  readonly rules: CheckoutRules;
  readonly paths: GuardedPaths;
  readonly mover = new Mover();
  /** Undefined where the sandbox has no git directory of its own. */
  readonly carrier: Carrier | undefined;
  git = new GitCovers(undefined, undefined);
  /** What the covers lie on, and what each hidden file holds inside, if not nothing. */
  ground: { mounts: Mount[]; fillings: Map<string, Buffer> } = { mounts: [], fillings: new Map() };
  /** As of the last moment without a run. A launch starts the sandbox again if one has been replaced since. */
  standing: Cover[] = [];
  readonly #files: SandboxFiles;
  readonly #holding = new Holding(this.mover);
  readonly #lookup: Lookup;
  /** Whole paths, as of the last look. */
  #hidden: string[] = [];
  #ignored: string[] = [];
  #targets: string[] = [];

  constructor(files: SandboxFiles, rules: CheckoutRules) {
    const { workspace, git, env, substitutes } = rules;
    this.#files = files;
    this.rules = rules;
    this.paths = new GuardedPaths(rules);
    this.#lookup = new Lookup(git, (path) => this.git.isClosed(path));
    if (!git || !substitutes) return;
    this.carrier = new Carrier({
      ...{ workspace, git, env, directory: files.git, ledgers: files.ledgers },
      isHeld: (path) => this.paths.holderOf(path) !== undefined,
      isHidden: (path) => this.paths.isHidden(path) || this.#hidden.includes(path),
      leadsToHeld: (path) => this.paths.leadsToHeld(path),
      isPrivate: (path) => this.paths.isPrivate(path),
      isOnHost: (path, blob) => isBlob(this.#store().adopted(path), blob),
      ignored: () => this.#ignored,
    });
  }

  /** Of the repositories that the sandbox would see. */
  layout(found: Iterable<string>, allowed: string[] | 'any' = this.rules.outside ?? 'any'): Layout {
    const isHeld = (path: string) => this.rules.substitutes && this.paths.holderOf(path) !== undefined;
    const seen = this.paths.sort(found).repositories.filter((path) => !isHeld(path));
    return findRepositories(this.rules.workspace, seen, allowed);
  }

  coverGit(layout: Layout): void {
    this.git = new GitCovers(layout, this.carrier && this.#files.git);
  }

  withStore<T>(work: (store: HeldStore) => T): Promise<T> {
    return withLock(this.#files.heldLock, () => {
      const store = this.#store();
      try {
        return work(store);
      } finally {
        store.save();
      }
    });
  }

  /** Whether runs must be paused before `settle`. It is quick, and changes nothing. */
  isExposed(moment: Moment, canMount: boolean): boolean {
    const inventory = this.paths.sort(moment.found);
    const { hidden } = this.#lookForSecrets(inventory, moment, false);
    if (hidden.some((name) => !moment.mounted.has(keyAt(join(this.rules.workspace, name))))) return true;
    const isCoverable = (path: string) =>
      canMount && inventory.held.includes(path) && !statusAt(path)?.isSymbolicLink();
    return this.#holding.isExposed(this.#store(), this.#scene(inventory, moment), isCoverable);
  }

  /** Whether a run finds it read-only, or finds the sandbox's own in its place. */
  isMountedOver(path: string): boolean {
    const nearest = parentsFirst(this.ground.mounts.filter(({ target }) => isWithin(path, target))).at(-1);
    return !nearest?.writable || nearest.source !== nearest.target || this.git.isClosed(path);
  }

  /** Whether git on the host is still making what has no cover. Its index then tells that it is the user's. */
  isChanging({ found, mounted }: Moment): boolean {
    const { held, secrets } = this.paths.sort(found);
    return [...held, ...secrets].some((path) => !mounted.has(keyAt(path)) && this.#lookup.isChanging(path));
  }

  /** Whether a held file has just gone that an editor may be about to write again. */
  get mayBeSaving(): boolean {
    return this.#holding.hasVanished;
  }

  /** For when runs are paused, and the editor has had its time. */
  endSaving(): void {
    this.#holding.forgetVanished();
  }

  /** Takes from the host what runs must not have written, and says what to mount. `shows` makes room for new held files. */
  settle(given: Moment, shows: boolean): Promise<Findings> {
    const { workspace, substitutes } = this.rules;
    const names = (paths: string[]) => [...new Set(paths)].map((path) => relative(workspace, path));
    return this.withStore((store) => {
      const moment: Moment = store.isOwed && given.activity === 'idle' ? { ...given, activity: 'ending' } : given;
      const isIdle = moment.activity === 'idle';
      store.isOwed = !isIdle;
      const { inventory, captured, oversized } = this.#hold(store, moment);
      store.isOwed = false;
      const { changes, overfull, exceptions } = store.compare(oversized);
      const isWaiting = ({ id, path }: Unit) => overfull.includes(path) || changes.some(({ unit }) => unit === id);
      if (isIdle) this.#dropUnused(store, this.#scene(inventory, moment), isWaiting);
      const hasCopy = ({ path }: Unit) => substitutes && this.paths.holderOf(path) === path;
      const needsPlace = (unit: Unit) => shows && (captured.includes(unit.path) || (isIdle && isWaiting(unit)));
      const held = heldCovers(store, inventory, { hasCopy, needsPlace, oversized });
      const { hidden, exposed, moved } = this.#lookForSecrets(inventory, moment, true);
      this.#hidden = hidden.map((name) => join(workspace, name));
      this.#ignored = [...this.#hidden, ...undeletable(held, indexReader(workspace))];
      if (isIdle) this.standing = standingCovers(workspace, this.ground.mounts);
      const covers = [...lostCovers(this.standing), ...this.git.current, ...held, ...this.#masks(changes, held)];
      return {
        ...{
          hidden,
          exposed,
          moved,
          changes,
          ignored: this.#ignored,
          oversized: names(oversized),
          overfull: names(overfull),
        },
        held: names(held.filter(({ kind }) => kind === 'held').map(({ target }) => target)),
        guarded: [
          ...inventory.held,
          ...inventory.unwatched,
          ...this.#hidden,
          ...this.#openRepositories(inventory, moment),
        ],
        exceptions,
        hasMountPoints: store.units.some(({ isMountPoint }) => isMountPoint),
        lacksMountPoints: store.units.some((unit) => isWaiting(unit) && hasCopy(unit) && !statusAt(unit.path)),
        covers: fitCovers(workspace, this.ground.mounts, covers),
      };
    });
  }

  /** Those that the user's index has already, as after a switch inside, so that git shows the host's file as changed. */
  behindGit(changes: HeldChange[]): HeldChange[] {
    return changes.filter(({ path, after }) => after && this.#lookup.isCheckedOut([[path, after]]));
  }

  /** The files that a launch would hide now, and those that it would not. Nothing is remembered. */
  secrets(found: Iterable<string>): Pick<Findings, 'hidden' | 'exposed'> {
    const { workspace, hide: patterns } = this.rules;
    const isInHistory = (path: string) => this.#lookup.isInHistory(path, true);
    const inputs = { workspace, patterns, secrets: this.paths.sort(found).secrets, isInHistory, isBusy: false };
    return lookForSecrets(this.#files, inputs, false);
  }

  /** To be told whenever the guests' covers may have changed. */
  noteMounted(mounted: ReadonlySet<string>): void {
    this.#holding.noteCovered(this.#store().units, (path) => mounted.has(keyAt(path)));
  }

  #store(): HeldStore {
    this.paths.secrets = hiddenIdentities(this.#files);
    return new HeldStore(this.#files.held, this.paths);
  }

  /** What is held can lead to more that must be, by a link. */
  #hold(store: HeldStore, moment: Moment): { inventory: Inventory; captured: string[]; oversized: string[] } {
    this.paths.named = [...(this.carrier?.heldBySettings() ?? []), ...this.#targets];
    const inventory = this.paths.sort(moment.found);
    const { captured, oversized } = this.#holding.settle(store, this.#scene(inventory, moment));
    this.git.copyHooks(store);
    // A run can delete a link, and put it back once it has replaced what that led to.
    const earlier = moment.activity === 'idle' ? [] : this.#targets;
    const targets = linkTargets(
      store.units.map((unit) => [unit.path, store.baseOf(unit)]),
      this.rules.workspace,
    );
    this.#targets = [...new Set([...earlier, ...targets])];
    if (this.#targets.every((path) => this.paths.named.includes(path))) return { inventory, captured, oversized };
    // They were ordinary files until the user's link appeared, so what is there is the user's.
    const ordinary = this.#targets.filter((path) => !this.paths.holderOf(path) && statusAt(path));
    for (const path of moment.activity === 'idle' ? [] : ordinary) store.adopt(path);
    const more = this.#hold(store, moment);
    return { ...more, captured: [...captured, ...more.captured] };
  }

  #dropUnused(store: HeldStore, { held }: Scene, isWaiting: (unit: Unit) => boolean): void {
    const isUsed = ({ path }: Unit) => this.git.isHooks(path) || held.some((one) => one.path === path);
    // While the workspace is read-only, nothing is held.
    if (this.rules.isWritable) for (const unit of store.units) if (!isUsed(unit) && !isWaiting(unit)) store.drop(unit);
  }

  /** A secret that came with a new held directory is in the copy by now. */
  #masks(changes: HeldChange[], held: Cover[]): Cover[] {
    const isShown = (path: string) => held.some(({ target, writable }) => writable && isWithin(path, target));
    const copied = changes.filter(({ path, after }) => after?.kind === 'file' && this.paths.isHidden(path));
    const isAbsent = (path: string) =>
      held.findLast(({ target }) => isWithin(path, target))?.kind === 'held' &&
      held.some(({ source, target }) => isWithin(path, target) && !statusAt(join(source, relative(target, path))));
    const targets = [
      ...this.#hidden.filter((path) => !isAbsent(path)),
      ...copied.map(({ path }) => path).filter(isShown),
    ];
    return targets.map((target) => mask(this.#files, target, this.ground.fillings.get(target)));
  }

  /** Those that a run can write. */
  #openRepositories({ repositories }: Inventory, { mounted }: Moment): string[] {
    const isCovered = (path: string | undefined) => path !== undefined && mounted.has(keyAt(path));
    return repositories.filter(
      (path) => !this.git.isClosed(path) && !isCovered(path) && !isCovered(this.paths.holderOf(path)),
    );
  }

  #scene(inventory: Inventory, moment: Moment): Scene {
    const { workspace, isWritable } = this.rules;
    const isGuarded = (path: string) => this.git.isClosed(path) || this.paths.isWatched(path);
    const scope = { workspace, isGuarded, isBusy: moment.activity === 'busy' };
    const hazards = this.#openRepositories(inventory, moment).flatMap((path) => hazardsOf(path, scope));
    return {
      held: isWritable ? [...hazards, ...inventory.held.map((path) => ({ path }))] : [],
      isBusy: moment.activity !== 'idle',
      isCovered: (path) => moment.mounted.has(keyAt(path)),
      isCheckedOut: (files) => this.#lookup.isCheckedOut(files),
    };
  }

  /** Only a `thorough` look asks git, and is remembered. */
  #lookForSecrets({ secrets }: Inventory, { activity }: Moment, isThorough: boolean) {
    const { workspace, hide: patterns } = this.rules;
    const isInHistory = (path: string) => this.#lookup.isInHistory(path, isThorough);
    const inputs = { workspace, patterns, secrets, isInHistory, isBusy: activity !== 'idle' };
    return lookForSecrets(this.#files, inputs, isThorough);
  }
}
