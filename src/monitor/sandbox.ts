import type { Duplex } from 'node:stream';
import type { Backend, Collected, RemoteSandbox } from '../backends/backend.ts';
import { causeAndFix, LeaError } from '../errors.ts';
import type { Environment } from '../policy/environment.ts';
import type { Credentials, ProxyPolicy } from '../protocol/policy.ts';
import { HEARTBEAT_MS, type RunInfo, runsIn, type StartedState } from '../protocol/proxy.ts';
import type { KeptRun } from '../protocol/sidecar.ts';
import type { Findings } from '../sandbox/checkout/checkout.ts';
import type { Guarded } from '../sandbox/checkout/lines.ts';
import { type Change, diff, type Setup } from '../sandbox/diff.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';
import { dismantle, recover } from '../sandbox/lifecycle.ts';
import { ProxyControl } from '../sandbox/proxy-control.ts';
import { admit, fixedPolicy, proxyPolicy } from '../sandbox/proxy-policy.ts';
import { readRecord, recordLaunch } from '../sandbox/record.ts';
import type { Launch } from '../sandbox/resolve.ts';
import { digestOf, foundAs, prepareDirectories, setupOf } from '../sandbox/setup.ts';
import { isRemote, keepStarting, readState, setState } from '../sandbox/state.ts';
import type { Caller } from '../sandbox/target.ts';
import { audit, auditOrWarn, policyChange, runEvent, stopEvent } from '../supervision/audit/record.ts';
import { refuseIfStopped } from '../supervision/estop/guard.ts';
import { readRunRecord } from '../supervision/runs/records.ts';
import { telling, withLock } from '../system/lock.ts';
import { identify } from '../system/processes.ts';
import { oneAtATime, within } from '../system/waiting.ts';
import { Guard } from './guard.ts';
import { Guest } from './guest.ts';
import { awaitGuest, buildWalls, START_DEADLINE_MS, startDeadlineOf } from './guests.ts';
import { busyError, otherVersionError } from './in-use.ts';
import { FetchedKeys } from './keys.ts';
import { keepRunning, type Running, type Started } from './running.ts';

/** A longer timer would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** What a launch wants of its sandbox. */
export interface Wanted {
  launch: Launch;
  backend: Backend;
  credentials: Credentials;
  /** The variables that the user has let in. */
  admitted: Environment;
  run: RunInfo;
  /** The settings as they are now: a rule saved since the launch read them must not be lost. */
  reread(): Launch['resolved'];
  /** Raised when the launch is given up. */
  signal: AbortSignal;
}

/** A run's place in a running sandbox. */
export interface Place {
  guest: Guest;
  policy: ProxyPolicy;
  hasStarted: boolean;
  guarded: Guarded | undefined;
}

/** A sandbox on a cluster, as a new monitor has found it. */
export interface Rejoined extends Pick<Place, 'guest' | 'policy'> {
  runs: RunInfo[];
  kept: KeptRun[];
}

/** The sandbox that this monitor owns, from each start to each stop. */
export class Sandbox {
  readonly files: SandboxFiles;
  readonly guard: Guard;
  readonly keys = new FetchedKeys();
  readonly #control: ProxyControl;
  readonly #monitor = identify(process.pid);
  readonly #onRest: () => void;
  readonly #runs = new Map<string, { info: RunInfo; guest: Guest }>();
  #running: Running | undefined;
  readonly #queue = oneAtATime();
  #queued = 0;
  #errands = 0;
  #idleTimer: NodeJS.Timeout | undefined;
  #isStopping = false;

  /** `onRest` is called whenever `isAtRest` may have become true. */
  constructor(files: SandboxFiles, onRest: () => void) {
    this.files = files;
    this.guard = new Guard(files);
    this.#control = new ProxyControl(files);
    this.#onRest = onRest;
  }

  /** It is stopped, and nothing is starting it. */
  get isAtRest(): boolean {
    return this.#running === undefined && this.#queued + this.#errands === 0;
  }

  /** Keeps the monitor until `work` has cleared up after itself, even if its client has gone. */
  async staying<T>(work: () => Promise<T>): Promise<T> {
    this.#errands++;
    try {
      return await work();
    } finally {
      this.#errands--;
    }
  }

  get isBusy(): boolean {
    return this.#runs.size > 0;
  }

  get remote(): RemoteSandbox | undefined {
    return this.#running?.walls.remote;
  }

  /** Whether it is running a setup with these images, which therefore exist. */
  hasBuilt(launch: Launch, backend: Backend): boolean {
    const running = this.#running;
    return running?.backend.endpoint === backend.endpoint && running.setup.images === backend.revision(launch.plan);
  }

  makeHome(caller: Caller, launch: Launch): Promise<void> {
    return this.#locked(caller, async () => {
      // Its runs would go on writing in the home that this one is copied from.
      this.#refuseOtherVersion();
      await (await import('../sandbox/home.ts')).ensureHome(caller, launch);
    });
  }

  /** Starts, changes or joins the sandbox, so that it is as wanted, and counts the run among its own. */
  ensureRunning(caller: Caller, wanted: Wanted): Promise<Place> {
    const { launch, backend, run } = wanted;
    return this.#locked(caller, async () => {
      // Again under the lock, which a stop takes after it is written: one of the two sees the other.
      refuseIfStopped(caller.paths);
      await recover(caller, this.files);
      prepareDirectories(launch, caller.paths);
      const setup = setupOf(caller.paths, launch, backend, this.keys.fill(wanted.credentials));
      await this.#guardOf(launch)?.survey(caller, launch, backend);
      // A guest that is out of reach must not be taken for one that hangs.
      await this.remote?.collect('logs');
      await Promise.all((this.#running?.guests.all ?? []).map((guest) => guest.endIfHung()));
      const change = await this.#changeFor(setup);
      if (change.step === 'refuse') throw busyError(this.files, change);
      const kept = change.keepsKeys ? (this.#control.policy ?? this.#running?.policy) : undefined;
      const credentials = kept ?? setup.credentials;
      const joined = change.step === 'restart' ? undefined : this.#running;
      const lasting = admit(this.files.id, joined?.lasting, wanted.admitted, this.isBusy);
      if (joined) joined.lasting = lasting;
      const policy = () =>
        proxyPolicy(caller.paths, launch, wanted.reread(), fixedPolicy(launch, this.keys.fill(credentials), lasting));

      const running = joined ?? (await this.#start(caller, wanted, { setup, lasting }, policy));
      if (joined) {
        if (change.step === 'update') recordLaunch(launch);
        await this.#apply(caller, joined, policy());
        if (change.step === 'update') Object.assign(joined, { setup, launch });
        joined.walls.verify(caller.report);
      }
      running.watchKeys();
      for (const attendant of running.attendants) await attendant.join(caller, launch, run);
      const guest = await this.#guestFor(running, wanted);
      const guarded = await this.#guardOf(launch)?.enter(run.id);
      this.#runs.set(run.id, { info: run, guest });
      try {
        if (!this.#save()) throw new LeaError('The sandbox was stopped as the run started.', 'Try again.');
      } catch (error) {
        this.#runs.delete(run.id);
        throw error;
      }
      running.hostPorts.check();
      return { guest, policy: running.policy, hasStarted: !joined, guarded };
    });
  }

  /** Takes charge of a sandbox that has gone on in a cluster. */
  rejoin(caller: Caller, launch: Launch, backend: Backend): Promise<Rejoined> {
    return this.#locked(caller, async () => {
      const { files } = this;
      const state = readState(files);
      if (state.status === 'stopped' || !backend.remote) throw new LeaError('The sandbox has stopped.', 'Try again.');
      const unfinished = state.runs.filter(({ id }) => !readRunRecord(files, id)?.exit);
      const runs = unfinished.map((run) => ({ ...run, isDetached: true }));
      const found = foundAs(caller.paths, launch, { state, policy: this.#control.policy });
      const walls = await backend.remote.rejoin(
        files.id,
        runs.map(({ id }) => id),
      );
      const guest = new Guest(walls.guest);
      const running = this.#takeCharge(caller, { ...found, since: state.since, launch, backend, walls }, guest);
      for (const info of runs) this.#runs.set(info.id, { info, guest });
      this.#saveIfPossible();
      // A run can do without an MCP server on the host.
      for (const run of runs)
        for (const attendant of running.attendants) attendant.join(caller, launch, run).catch(() => {});
      return { guest, policy: found.policy, runs, kept: walls.kept };
    });
  }

  /** Does nothing unless it is on a cluster. */
  async collect(what: Collected): Promise<void> {
    const { remote } = this;
    await remote?.collect(what).catch(async (error) => {
      // It may have been stopped meanwhile, which collects all.
      await this.#inTurn(async () => {});
      if (isRemote(readState(this.files))) throw error;
    });
    if (!remote) this.#refuseIfLetGo();
  }

  /** Gives the proxy the keys that have been fetched. */
  publishKeys(): Promise<void> {
    const running = this.#running;
    if (!running) return Promise.resolve();
    running.watchKeys();
    const publish = async () => {
      const current = this.#running === running && this.#control.policy;
      if (current) this.#control.publish(this.keys.fill(current));
    };
    return this.#locked(running.host, publish);
  }

  /** What a launch would find hidden and held. */
  survey(caller: Caller, launch: Launch, backend: Backend): Promise<Findings> {
    return this.#locked(caller, async () => {
      await recover(caller, this.files);
      return this.guard.survey(caller, launch, backend);
    });
  }

  markDetached(run: string): void {
    const entry = this.#runs.get(run);
    if (entry) entry.info = { ...entry.info, isDetached: true };
    this.#saveIfPossible();
  }

  /** After a guest's last run, nothing that its runs started goes on. Gives what there is to say of the checkout. */
  release(run: string): Promise<string[]> {
    return this.#inTurn(async () => {
      const guest = this.#runs.get(run)?.guest;
      const isLast = ![...this.#runs].some(([id, other]) => id !== run && other.guest === guest);
      if (guest?.isOpen && isLast && !(await guest.sweep()))
        await within(START_DEADLINE_MS, guest.end()).catch(() => {});
      try {
        if (guest && this.remote) return await this.remote.collect('work').then(() => [], unfetched);
        // While the run still counts, so that a lea which finds this monitor dead takes the last look in its place.
        return await this.guard.leave(run);
      } finally {
        this.#runs.delete(run);
        this.#saveIfPossible();
      }
    });
  }

  /** A stream to the proxy's bridge socket. */
  async dialProxy(): Promise<Duplex> {
    if (!this.#running) throw new LeaError('The sandbox has stopped.', 'Start a run in it.');
    return this.#running.backend.dialProxy(this.#running.launch.plan);
  }

  /** Whether somebody has stopped it, as opposed to its having died. */
  get #wasStopped(): boolean {
    const state = readState(this.files);
    return state.status !== 'running' || (state.monitor !== undefined && state.since !== this.#running?.since);
  }

  /** With `unlessBusy` it may decline. `rule` is for the audit log. */
  stop(rule: string, { unlessBusy = false } = {}): Promise<void> {
    const running = this.#running;
    if (!running) return this.#inTurn(async () => {});
    const stop = async () => {
      if (this.#running !== running || (unlessBusy && this.isBusy)) return;
      // If its cluster is out of reach, the heartbeat tries again while it has runs, and otherwise the next lea does.
      await this.#end(running, 'lea', rule).catch(() => this.isBusy || this.#forget());
    };
    // On a full disk no lock can be taken, and the sandbox must end all the same.
    return this.#locked(running.host, stop).catch(stop).finally(this.#onRest);
  }

  /** Stops a sandbox on a cluster for the user. Throws unless all that it had has been collected. */
  async withdraw(): Promise<void> {
    const running = this.#running;
    if (!running?.walls.remote) return;
    await this.#locked(running.host, async () => this.#running === running && this.#end(running, 'user', 'requested'));
  }

  async #end(running: Running, actor: 'lea' | 'user', rule: string): Promise<void> {
    const isOwn = !this.#wasStopped;
    await this.#collectAll();
    this.#forget();
    if (isOwn) await auditOrWarn(running.host, stopEvent(this.files.id, actor, rule));
    // A stop that was left half done would make this monitor's leaving look like its death.
    const isLeft = isOwn || readState(this.files).status === 'stopping';
    if (isLeft) await dismantle(running.host, this.files, running.backend).catch(() => {});
    await this.guard.close().catch(() => {});
  }

  /** Ends the runs on a cluster. From then on, nothing there is wanted but the volumes. */
  async #collectAll(): Promise<void> {
    const { remote } = this;
    if (!remote) return this.#refuseIfLetGo();
    this.#isStopping = true;
    await remote.withdraw().finally(() => {
      this.#isStopping = false;
    });
    const state = readState(this.files);
    if (state.status !== 'stopped')
      setState(this.files, { ...state, status: 'stopping', monitor: this.#monitor, remote: undefined });
  }

  /** An idle stop that does not reach the cluster lets go of the sandbox. */
  #refuseIfLetGo(): void {
    if (isRemote(readState(this.files))) throw new LeaError('The connection to the cluster was lost.', 'Try again.');
  }

  #refuseOtherVersion(): void {
    const state = readState(this.files);
    if (state.status !== 'stopped' && !state.monitor && runsIn(state).length > 0) throw otherVersionError(this.files);
  }

  async #changeFor(setup: Setup): Promise<Change> {
    const running = this.#running;
    this.#refuseOtherVersion();
    const guests = running?.guests.all.filter(({ isOpen }) => isOpen) ?? [];
    // A proxy that has gone for good takes its guests with it, but only after a while.
    const isUp = async ({ backend, walls }: Running) =>
      this.isBusy ||
      (walls.isSupervised?.() !== false && guests.some(({ hasProxy }) => hasProxy)) ||
      (await backend.list().catch(() => [])).some(({ id, up }) => id === this.files.id && up);
    if (!running || guests.length === 0 || this.#wasStopped || !this.#control.isOpen || !(await isUp(running))) {
      return { step: 'restart', keepsKeys: false };
    }
    const credentials = this.#control.policy ?? running.policy;
    const change = diff({ ...running.setup, credentials }, setup, this.isBusy);
    return change.step === 'update' && this.#guardOf(running.launch)?.isStale ? { ...change, step: 'restart' } : change;
  }

  async #start(
    caller: Caller,
    { launch, backend, run, signal }: Wanted,
    made: Pick<Running, 'setup' | 'lasting'>,
    policyNow: () => ProxyPolicy,
  ) {
    const { files } = this;
    const { paths, report } = caller;
    await this.#collectAll();
    this.#forget();
    // The earlier backend may be gone for good, which is often why the user has changed it.
    const earlier = readRecord(files)?.backend;
    if (earlier && earlier.endpoint !== backend.endpoint) await dismantle(caller, files).catch(() => {});
    await dismantle(caller, files, backend);
    await this.#guardOf(launch)?.open(caller, launch);
    recordLaunch(launch);
    const since = Date.now();
    const starting: StartedState = { status: 'starting', monitor: this.#monitor, since, runs: [] };
    let guest: Guest | undefined;
    let remote: RemoteSandbox | undefined;
    const heartbeat = backend.remote && setInterval(() => this.#saveIfPossible(), HEARTBEAT_MS);
    try {
      setState(files, starting);
      this.#control.open();
      const policy = policyNow();
      const { generation } = this.#control.publish(policy);
      const blueprint = { backend, plan: launch.plan, policy, guard: this.#guardOf(launch) };
      const walls = await buildWalls(blueprint, (plan) => backend.start(plan, signal));
      [guest, remote] = [new Guest(walls.guest), walls.remote];
      walls.verify(report);
      await Promise.all([this.#awaitProxy(backend, generation), awaitGuest(guest, startDeadlineOf(backend))]);
      if (!setState(files, { ...starting, status: 'running' })) refuseIfStopped(paths);
      const rule = `autonomy: ${launch.plan.autonomy}`;
      await audit(paths, { ...runEvent(files.id, run.id, backend.name, 'started', rule), type: 'launch' });

      return this.#takeCharge(caller, { ...made, since, launch, backend, policy, walls }, guest);
    } catch (error) {
      remote?.close();
      guest?.hangUp();
      await dismantle(caller, files, backend).catch(() => {});
      await this.guard.close().catch(() => {});
      // Whatever failed, a stop that came meanwhile is the cause.
      refuseIfStopped(paths);
      throw error;
    } finally {
      clearInterval(heartbeat);
    }
  }

  #takeCharge(caller: Caller, started: Started, guest: Guest): Running {
    const running = keepRunning(caller, started, this, {
      beat: () => this.#saveIfPossible(),
      onGuestGone: (gone, isLast) => this.#lose(gone, isLast),
    });
    this.#running = running;
    running.guests.adopt(started.backend.fit(started.launch.plan).guestKey, guest);
    return running;
  }

  async #apply({ paths }: Caller, running: Running, policy: ProxyPolicy): Promise<void> {
    const { generation, isNews } = this.#control.publish(policy);
    running.policy = policy;
    await this.#awaitProxy(running.backend, generation);
    if (isNews) await audit(paths, policyChange('apply', 'settings', this.files.id));
  }

  async #awaitProxy(backend: Backend, generation: number): Promise<void> {
    if (await this.#control.enforces(generation, startDeadlineOf(backend))) return;
    const said = (await backend.proxyOutput(this.files.id)).trim();
    throw new LeaError(`The sandbox's proxy does not answer.${said && `\n${said}`}`, 'Run lea stop and try again.');
  }

  #guestFor({ guests, launch, policy }: Running, { backend, launch: { plan } }: Wanted): Promise<Guest> {
    const blueprint = { backend, plan: launch.plan, policy, guard: this.#guardOf(launch) };
    const isInUse = (guest: Guest) => [...this.#runs.values()].some((run) => run.guest === guest);
    return guests.ensure(backend.fit(plan).guestKey, blueprint, isInUse);
  }

  /** A task has nothing of the user's checkout to be kept from. */
  #guardOf({ view }: Launch): Guard | undefined {
    return view.task ? undefined : this.guard;
  }

  async #lose(guest: Guest, isLast: boolean): Promise<void> {
    // Noted now, since clearing up will make it look stopped.
    if (!this.#wasStopped && !this.#isStopping) guest.fault ??= 'died';
    if (isLast) await this.stop('found-dead');
    else await guest.end().catch(() => {});
  }

  #forget(): void {
    const running = this.#running;
    this.#running = undefined;
    this.#runs.clear();
    running?.close();
  }

  /** Writes the state, which is also the heartbeat. False once the sandbox has been stopped. */
  #save(): boolean {
    if (!this.#running || this.#wasStopped) return false;
    const runs = [...this.#runs.values()].map(({ info }) => info);
    const { since, setup } = this.#running;
    const remote = this.remote && { setup: digestOf(setup) };
    return setState(this.files, { status: 'running', monitor: this.#monitor, since, runs, remote });
  }

  #saveIfPossible(): void {
    try {
      if (!this.#running) keepStarting(this.files);
      // A stop that could not reach the backend has left the guests to this monitor.
      if (this.#running && !this.#save() && !this.#isStopping) void this.stop('requested');
    } catch {
      // A full disk should not end the runs. The next heartbeat may succeed.
    }
  }

  #locked<T>({ report }: Pick<Caller, 'report'>, work: () => Promise<T>): Promise<T> {
    return this.#inTurn(() => withLock(this.files.lock, work, telling(report, `finish with ${this.files.id}`)));
  }

  /** One change at a time. The idle time counts from the last. */
  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    this.#queued++;
    clearTimeout(this.#idleTimer);
    return this.#queue(() =>
      work().finally(() => {
        this.#queued--;
        if (this.#queued === 0 && this.#running && !this.isBusy) {
          const idleMs = Math.min(this.#running.policy.idleSeconds * 1000, LONGEST_TIMER_MS);
          this.#idleTimer = setTimeout(() => void this.stop('idle', { unlessBusy: true }), idleMs);
        }
        setImmediate(this.#onRest);
      }),
    );
  }
}

function unfetched(error: unknown): string[] {
  return [`its work is still on the cluster, where lea diff will look for it: ${causeAndFix(error)}`];
}
