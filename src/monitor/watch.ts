import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { LeaError } from '../errors.ts';
import { isWithin } from '../policy/paths.ts';
import { plainText } from '../policy/text.ts';
import type { Activity, Checkout, Findings, Moment } from '../sandbox/checkout/checkout.ts';
import { type Cover, keyAt } from '../sandbox/checkout/covers.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';
import { isUnder } from '../system/names.ts';
import { installMarkedBy } from '../workspace/dependencies/hard-links.ts';
import { moveMissing } from '../workspace/held/move.ts';
import { identityAt, type Listing } from '../workspace/listing.ts';
import type { Watcher } from '../workspace/watcher.ts';
import { InstallWatch } from './installs.ts';
import { LinkWatch } from './links.ts';
import type { Walls } from './walls.ts';

/** Each round can find that the files have changed again. */
const MOST_ROUNDS = 20;
const MOST_FAILED_MOUNTS = 4;
const CHECKOUT_PATIENCE_MS = 10_000;
/** Between the deletion and the new file, when an editor or git saves. */
const SAVING_MS = 1_000;
const IN_GIT = /(^|\/)\.git(\/|$)/;

export interface WatchParts {
  files: SandboxFiles;
  checkout: Checkout;
  watcher: Watcher;
  walls: Walls;
  /** Something has changed that may need `cover`. With `isUrgent`, a run may be able to use that. */
  onChange(isUrgent: boolean): void;
  /** What git inside is to ignore has changed. */
  onIgnored(): void;
  /** Whether a run may be writing. */
  isBusy(): boolean;
}

/** Keeps the listing of a workspace up to date, and its covers on. */
export class CheckoutWatch {
  readonly checkout: Checkout;
  readonly workspace: Listing;
  readonly installs: InstallWatch;
  readonly links: LinkWatch;
  /** Whether `findings` may be out of date. */
  isDirty = true;
  findings: Findings | undefined;
  readonly #parts: WatchParts;
  readonly #identity: string | undefined;
  readonly #copies: Listing;
  #areInstallsKnown = false;

  constructor(parts: WatchParts) {
    const { files, checkout, watcher, onChange, isBusy } = parts;
    const { paths, rules } = checkout;
    this.#parts = parts;
    this.checkout = checkout;
    this.#identity = identityAt(rules.workspace);
    const changed = (isUrgent: boolean) => {
      this.isDirty = true;
      onChange(isUrgent);
    };
    const isGuarded = (path: string) =>
      this.findings?.guarded.some((one) => isWithin(join(rules.workspace, path), one));
    // A run can move a hidden file among the packages, where only its identity gives it away.
    const isSecret = (path: string) =>
      paths.secrets.size > 0 && paths.secrets.has(identityAt(join(rules.workspace, path)));
    const skips = (path: string) =>
      !rules.isWritable || rules.private.some((own) => isUnder(path, own)) || !!isGuarded(path) || isSecret(path);
    const common = { workspace: rules.workspace, isBusy, onExposed: () => onChange(true) };
    this.installs = new InstallWatch({ ...common, files, watcher, skips });
    this.links = new LinkWatch({
      ...common,
      skips: (path) => skips(path) || IN_GIT.test(path) || checkout.isMountedOver(join(rules.workspace, path)),
      isInstalled: (path) => this.installs.has(path),
    });
    this.workspace = watcher.watch(rules.workspace, {
      enters: (path) => paths.enters(path),
      notes: (path) => paths.notes(path) || installMarkedBy(path) !== undefined,
      onChange: (batch, isNotable) => {
        if (isNotable) this.#areInstallsKnown = false;
        // No path is named when events were lost.
        this.links.touch(batch.length > 0 ? batch : ['']);
        const matters = (path: string) =>
          paths.concerns(path) ||
          isGuarded(path) ||
          checkout.standing.some(({ target }) => isWithin(target, join(rules.workspace, path)));
        if (isNotable || batch.some(matters)) changed(true);
      },
    });
    mkdirSync(files.held, { recursive: true, mode: 0o700 });
    const enters = (path: string) => !/\/(worktrees|node_modules|\.git)$/.test(path);
    this.#copies = watcher.watch(files.held, { enters, notes: () => false, onChange: () => changed(false) });
  }

  get found(): Iterable<string> {
    return this.workspace.found;
  }

  /** False once another directory has the workspace's name. */
  get isCurrent(): boolean {
    return identityAt(this.checkout.rules.workspace) === this.#identity;
  }

  /** Whether something that must not change has no cover. Not every write to it need raise an event. */
  get hasUncovered(): boolean {
    const { mounted } = this.#parts.walls;
    return this.findings?.guarded.some((path) => !mounted.has(keyAt(path))) ?? false;
  }

  close(): void {
    for (const listing of [this.workspace, this.#copies]) this.#parts.watcher.forget(listing);
    this.installs.close();
    this.checkout.mover.close();
  }

  /** Takes in all that has happened so far. With `shows`, new held files get something to be mounted on. */
  async settle(activity: Activity, shows: boolean): Promise<Findings> {
    await this.#catchUp();
    if (!this.#areInstallsKnown) this.installs.follow(this.found);
    this.#areInstallsKnown = true;
    if (this.findings && !this.isDirty) return this.findings;
    this.isDirty = false;
    try {
      const before = this.findings?.ignored;
      this.findings = await this.checkout.settle(this.#moment(activity), shows);
      if (!isDeepStrictEqual(before, this.findings.ignored)) this.#parts.onIgnored();
      return this.findings;
    } catch (error) {
      this.isDirty = true;
      throw error;
    }
  }

  /** For when the last run's processes have ended. Tells whether the host has gained files. */
  async takeLastLook(): Promise<boolean> {
    this.isDirty ||= this.hasUncovered;
    const { exceptions } = await this.settle('ending', false);
    const moved = exceptions.filter(({ from, to }) => moveMissing(from, to));
    await this.settle('ending', false);
    return moved.length > 0;
  }

  /**
   * Gives the guests every cover that they lack. Runs are paused from the first sign that one is needed, and stay so if
   * this throws.
   */
  async cover(activity: Activity): Promise<Findings> {
    const { walls, watcher, checkout } = this.#parts;
    const isBusy = activity === 'busy';
    const look = () => this.settle(activity, walls.canMount);
    const isSettled =
      !this.isDirty && !watcher.hasLost && this.findings && walls.missing(this.findings.covers).length === 0;
    if (!isBusy && isSettled && this.findings) {
      checkout.noteMounted(walls.mounted);
      await walls.resume();
      return this.findings;
    }
    let failures = 0;
    for (let round = 0; round < MOST_ROUNDS; round++) {
      if (isBusy && round > 0) await watcher.drain();
      if (isBusy && (watcher.hasLost || checkout.isExposed(this.#moment(activity), walls.canMount)))
        await this.#pause();
      const findings = await look();
      const missing = walls.missing(findings.covers);
      if (!walls.canMount) refuseExposure(missing);
      if (missing.length === 0 || !walls.canMount) {
        checkout.noteMounted(walls.mounted);
        await walls.resume();
        return findings;
      }
      if (isBusy) await walls.pause();
      try {
        await walls.mount(findings.covers);
      } catch (error) {
        // An editor's backup comes and goes.
        if (++failures === MOST_FAILED_MOUNTS) throw error;
        this.isDirty = true;
        continue;
      }
      // What was written under a cover as it went on must not pass for the user's.
      await look();
      walls.confirm(findings.covers);
      checkout.noteMounted(walls.mounted);
    }
    throw new LeaError('Hidden or held files keep being replaced.', 'Stop the program on the host that writes them.');
  }

  async #pause(): Promise<void> {
    await this.#parts.walls.pause();
    const start = performance.now();
    await this.#catchUp();
    const isWorthWaiting = (waitedMs: number) =>
      (waitedMs < SAVING_MS && this.checkout.mayBeSaving) ||
      (waitedMs < CHECKOUT_PATIENCE_MS && this.checkout.isChanging(this.#moment('busy')));
    while (isWorthWaiting(performance.now() - start)) {
      await sleep(20);
      await this.#catchUp();
    }
    this.checkout.endSaving();
    this.isDirty = true;
  }

  async #catchUp(): Promise<void> {
    await this.#parts.watcher.drain();
    this.#parts.watcher.recover();
  }

  #moment(activity: Activity): Moment {
    return { found: this.found, activity, mounted: this.#parts.walls.mounted };
  }
}

function refuseExposure(missing: Cover[]): void {
  const names = missing.filter(({ kind }) => kind === 'hidden').map(({ target }) => plainText(target));
  if (names.length === 0) return;
  throw new LeaError(
    `${names.join(', ')} cannot be hidden while this backend's sandbox runs.`,
    'Move that out of the workspace, and the run goes on. Or end the run with lea stop and start it again.',
  );
}
