import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Backend, GuestProcess, SandboxPlan } from '../backends/backend.ts';
import { canSubstitute } from '../config/names.ts';
import { LeaError, messageOf } from '../errors.ts';
import { some } from '../policy/text.ts';
import { Checkout, type Findings } from '../sandbox/checkout/checkout.ts';
import { coverPlan } from '../sandbox/checkout/covers.ts';
import { behindLines, type Guarded, heldLines, newChanges } from '../sandbox/checkout/lines.ts';
import { checkOutside, rulesFor, writeRules } from '../sandbox/checkout/rules.ts';
import { hasNewLinks, writeMask } from '../sandbox/checkout/secrets.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';
import type { Launch } from '../sandbox/resolve.ts';
import type { Caller } from '../sandbox/target.ts';
import { ENV } from '../sandbox/view.ts';
import { withLock } from '../system/lock.ts';
import { oneAtATime } from '../system/waiting.ts';
import type { Layout } from '../workspace/git/layout.ts';
import type { Listing } from '../workspace/listing.ts';
import { Watcher } from '../workspace/watcher.ts';
import { Carrying } from './carrying.ts';
import { Walls } from './walls.ts';
import { CheckoutWatch } from './watch.ts';

const GATHERING_MS = 100;
const POLL_MS = 1_000;
const PATIENCE_MS = 2_000;
/** Each takes a git process. */
const MOST_COMPARED = 8;

/** What a run is to hear of the checkout. */
interface Listener {
  /** At its end, since it may have the screen. */
  messages: Set<string>;
  before: Findings;
  /** At once. */
  warn(text: string): void;
}

/** Keeps a sandbox's runs from the user's git directories, held and hidden files and what hard links lead to, for as long as its monitor lasts. */
export class Guard {
  readonly #walls = new Walls();
  readonly #files: SandboxFiles;
  readonly #watcher = new Watcher(() => this.#wake(true));
  readonly #listeners = new Map<string, Listener>();
  /** The runs that may still write. */
  readonly #active = new Set<string>();
  #watch: CheckoutWatch | undefined;
  /** From the start of the sandbox to its stop. */
  #open: { watch: CheckoutWatch; layout: Layout; carrying: Carrying | undefined } | undefined;
  readonly #inTurn = oneAtATime();
  #isWoken = false;
  #timer: NodeJS.Timeout | undefined;
  #fault: LeaError | undefined;
  #untold: string[] = [];

  constructor(files: SandboxFiles) {
    this.#files = files;
  }

  /** The checkout as a launch would find it. While runs go on, the rules stay as they are. */
  survey(caller: Caller, launch: Launch, backend: Backend): Promise<Findings> {
    return this.#inTurn(async () => {
      if (this.#fault) throw this.#fault;
      if (this.#watch?.findings && this.#active.size > 0) return this.#watch.findings;
      const rules = rulesFor(caller, launch, canSubstitute(backend.name));
      if (!this.#watch?.isCurrent || !isDeepStrictEqual(this.#watch.checkout.rules, rules)) {
        await this.#shut();
        this.#watch?.close();
        this.#watch = undefined;
        const parts = { files: this.#files, watcher: this.#watcher, walls: this.#walls };
        const checkout = new Checkout(this.#files, rules);
        this.#watch = new CheckoutWatch({
          ...parts,
          checkout,
          onChange: (isUrgent) => this.#wake(isUrgent),
          isBusy: () => this.#active.size > 0,
          onIgnored: () => this.#open?.carrying?.wake(0),
        });
        checkout.coverGit(checkout.layout(this.#watch.found));
      }
      const { envContent, workspace } = launch.view;
      const { checkout } = this.#watch;
      const ground = {
        mounts: launch.plan.mounts,
        fillings: new Map(envContent && [[join(workspace, ENV), envContent]]),
      };
      this.#watch.isDirty ||= !isDeepStrictEqual(ground, checkout.ground) || hasNewLinks(this.#files, workspace);
      checkout.ground = ground;
      if (this.#open) for (const content of [undefined, ...ground.fillings.values()]) writeMask(this.#files, content);
      await this.#open?.carrying?.flush();
      const findings = await this.#watch.settle('idle', false);
      const note = 'copying what your packages share with their store, so that no run can change the store';
      const slow = setTimeout(() => caller.report.note(note), PATIENCE_MS);
      await this.#watch.installs.separate().finally(() => clearTimeout(slow));
      return findings;
    });
  }

  /** Whether an idle sandbox must start again to have the covers that the last survey found. */
  get isStale(): boolean {
    const { watch, layout } = this.#open ?? {};
    if (!watch?.findings || !watch.checkout.git.isIntact || watch.checkout.carrier?.isDamaged) return true;
    if (!isDeepStrictEqual(layout, watch.checkout.layout(watch.found))) return true;
    const { covers, lacksMountPoints } = watch.findings;
    return !this.#walls.canMount && (lacksMountPoints || this.#walls.missing(covers).length > 0);
  }

  /** Before the sandbox starts, and after a survey. */
  open(caller: Caller, launch: Launch): Promise<void> {
    return this.#inTurn(async () => {
      await this.#shut();
      const watch = this.#surveyed;
      const { checkout } = watch;
      const { carrier } = checkout;
      const layout = checkout.layout(watch.found);
      checkOutside(caller, launch, layout.outside);
      checkout.rules.outside ??= layout.outside;
      writeRules(this.#files, checkout.rules, layout);
      await withLock(this.#files.gitLock, () => carrier?.prepare(layout));
      checkout.coverGit(layout);
      const carrying =
        carrier &&
        new Carrying({
          ...{ watcher: this.#watcher, carrier, lock: this.#files.gitLock },
          isIdle: () => this.#active.size === 0,
          isIntact: () => checkout.git.isIntact,
          tell: (message) => this.#tell(message),
          onRound: () => {
            watch.isDirty = true;
            this.#wake(false);
          },
        });
      this.#open = { watch, layout, carrying };
      await carrying?.flush();
      // No event tells of a name that a file gets elsewhere.
      watch.links.touch(['']);
      watch.isDirty = true;
      await watch.settle('idle', true);
    });
  }

  /** Starts a guest with the covers as they are now. */
  async startGuest<T extends { guest: GuestProcess }>(
    backend: Backend,
    plan: SandboxPlan,
    start: (covered: SandboxPlan) => Promise<T>,
  ): Promise<T> {
    const { covers = [], moved = [] } = this.#surveyed.findings ?? {};
    if (moved.length > 0) {
      const fix = "Wait for the sandbox's runs to end, or launch with the same PATH as they have.";
      throw new LeaError(`The hidden file ${some(moved)} has been moved, so it cannot be hidden anew.`, fix);
    }
    const covered = coverPlan(plan, covers);
    backend.check(covered);
    const started = await start(covered);
    const { guest } = started;
    this.#walls.add(guest, covers);
    guest.stream.once('close', () => this.#walls.remove(guest));
    return started;
  }

  /** From here on, a change to the checkout may be this run's. */
  enter(run: string): Promise<Guarded> {
    return this.#inTurn(async () => {
      if (!this.#open) throw new LeaError('The sandbox was stopped as the run started.', 'Try again.');
      const { watch, layout, carrying } = this.#open;
      // Not at the survey, since the snapshot that follows it may make large data read-only.
      if (this.#active.size === 0) await this.#separateLinks(watch);
      watch.isDirty ||= watch.findings?.lacksMountPoints ?? false;
      const findings = await watch.cover(this.#active.size > 0 ? 'busy' : 'idle');
      await carrying?.flush();
      this.#active.add(run);
      for (const { probe } of [watch.installs, watch.links]) probe.start();
      this.#listeners.set(run, { messages: new Set(this.#untold.splice(0)), before: findings, warn() {} });
      return { ...findings, layout, rules: watch.checkout.rules };
    });
  }

  /** Holds for what a run did once it has left. */
  readonly remember: Listing['remember'] = (directory, read) =>
    this.#watch?.isCurrent && !this.#watcher.hasLost ? this.#watch.workspace.remember(directory, read) : read();

  /** For what cannot wait until the run's end. */
  warnBy(run: string, warn: (text: string) => void): void {
    const listener = this.#listeners.get(run);
    if (listener) listener.warn = warn;
  }

  /** Settles when the commits made so far are on the host. */
  async carry(): Promise<void> {
    await this.#open?.carrying?.flush();
  }

  /** For a run whose processes have ended. Gives what there is to say of it. */
  leave(run: string): Promise<string[]> {
    return this.#inTurn(async () => {
      const listener = this.#listeners.get(run);
      try {
        if (this.#active.size === 1 && this.#active.has(run)) await this.#rest();
        else if (this.#active.delete(run)) await this.carry();
        await this.#watcher.drain();
      } finally {
        this.#listeners.delete(run);
      }
      const { findings, checkout } = this.#watch ?? {};
      if (!listener || !findings || !checkout) return [];
      return [
        ...listener.messages,
        ...heldLines(checkout.rules.workspace, listener.before, findings),
        ...behindLines(
          checkout.rules.workspace,
          checkout.behindGit(newChanges(listener.before, findings).slice(0, MOST_COMPARED)),
        ),
        ...(checkout.carrier?.unfinished() ?? []),
      ];
    });
  }

  /** After the sandbox's processes have ended. */
  close(): Promise<void> {
    return this.#inTurn(() => this.#shut());
  }

  async #shut(): Promise<void> {
    try {
      if (this.#open) await this.#rest();
    } finally {
      await this.#open?.carrying?.close();
      this.#open = undefined;
      this.#walls.clear();
    }
  }

  /** Takes the last look at what runs have done, and leaves nothing of lea's in the workspace. */
  async #rest(): Promise<void> {
    const watch = this.#surveyed;
    try {
      if (this.#active.size > 0 && (await watch.takeLastLook())) this.#open?.carrying?.wake(0);
    } finally {
      this.#active.clear();
      this.#fault = undefined;
    }
    await this.carry();
    watch.checkout.mover.close();
    if (watch.findings?.hasMountPoints) await watch.checkout.withStore((store) => store.removeMountPoints());
    await this.#walls.resume();
  }

  #wake(isUrgent: boolean, delayMs = GATHERING_MS): void {
    if (!isUrgent || this.#active.size === 0) {
      this.#timer ??= setTimeout(() => this.#look(), delayMs).unref();
    } else this.#look();
  }

  #look(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#isWoken) return;
    this.#isWoken = true;
    const look = async () => {
      this.#isWoken = false;
      const watch = this.#open?.watch;
      if (!watch) return;
      // The next launch meets a fault again, and names it.
      if (this.#active.size === 0) return void (await watch.settle('idle', false).catch(() => {}));
      try {
        if (watch.installs.probe.isExposed) await this.#walls.pause().then(() => watch.installs.separate());
        if (watch.links.probe.isExposed) await this.#walls.pause().then(() => this.#separateLinks(watch));
        watch.isDirty ||= watch.hasUncovered;
        // A run that is not paused can get in the way.
        await watch.cover('busy').catch(() => this.#walls.pause().then(() => watch.cover('busy')));
        if (this.#fault) this.#warn('the sandbox goes on');
        this.#fault = undefined;
        if (watch.hasUncovered) this.#wake(false, POLL_MS);
      } catch (error) {
        await this.#halt(error);
      }
    };
    void this.#inTurn(look);
  }

  async #separateLinks({ links }: CheckoutWatch): Promise<void> {
    for (const message of await links.separate()) this.#tell(message);
  }

  /** Fails closed: what cannot be paused is ended. */
  async #halt(error: unknown): Promise<void> {
    const fix = error instanceof LeaError ? error.fix : 'Clear the cause, or end its runs with: lea stop';
    const fault = new LeaError(`The sandbox is paused: ${messageOf(error)}`, fix);
    if (fault.message !== this.#fault?.message) this.#warn(`${fault.message} ${fault.fix}`);
    this.#fault = fault;
    await this.#walls.pause().catch(() => this.#walls.end());
    this.#wake(false, POLL_MS);
  }

  #tell(message: string): void {
    for (const { messages } of this.#listeners.values()) messages.add(message);
    if (this.#listeners.size === 0 && !this.#untold.includes(message)) this.#untold.push(message);
  }

  #warn(text: string): void {
    for (const { warn } of this.#listeners.values()) warn(text);
  }

  get #surveyed(): CheckoutWatch {
    if (!this.#watch) throw new LeaError('The workspace is not being watched.', 'Try again.');
    return this.#watch;
  }
}
