import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { agentStore } from '../../config/paths.ts';
import { causeAndFix, LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { RunSpec } from '../../protocol/guest.ts';
import { sharedFiles } from '../../protocol/layout.ts';
import { joinCommand, POD } from '../../protocol/pods.ts';
import type { KeptRun, ToSidecar } from '../../protocol/sidecar.ts';
import { digest } from '../../system/digest.ts';
import { GUEST_NODE } from '../../system/installation.ts';
import type { Reporter } from '../../system/reporter.ts';
import { allDone, within } from '../../system/waiting.ts';
import { type Task, TaskStore } from '../../workspace/tasks/store.ts';
import type { Collected, GuestProcess, Host, RemoteSandbox, SandboxPlan } from '../backend.ts';
import { type Cluster, Unreachable } from './cluster.ts';
import { Connection } from './connection.ts';
import { outgoingTrees, returningTrees } from './contents.ts';
import { RemoteGuest } from './guest.ts';
import type { Found, Pods, Role, RunningPod } from './pods.ts';
import { Probers } from './prober.ts';
import { proveWalls } from './proof.ts';
import { ProxyFiles } from './proxy-files.ts';
import { type ClusterRecord, transfersOf } from './record.ts';
import { SidecarLink } from './sidecar-link.ts';
import { Transfer, type Tree } from './transfer.ts';

/** A login that has lapsed can open a browser at every try. Any lea command tries at once. */
const AFTER_REFUSAL_MS = 300_000;
const EXPLANATION = { tries: 3, pauseMs: 700 };
const SHORT_TRY_MS = 3_000;
const DELIVERY_MS = 60_000;
/** A pod that is being evicted still counts as running for a moment. */
const WITHDRAWAL = { tries: 3, pauseMs: 1_500 };
const TRANSFER = [INSIDE.node, ...GUEST_NODE, POD.sidecar, 'transfer'];

class VolumeGone extends LeaError {}

export interface Site {
  cluster: Cluster;
  pods: Pods;
  host: Host;
  /** The sandbox's, on this machine. */
  directory: string;
  record: ClusterRecord;
}

/** A monitor's hold on the pods of one sandbox. Where a pod has gone, a reader of its volume takes its place. */
export class ClusterSandbox implements RemoteSandbox {
  readonly guest: GuestProcess;
  readonly #site: Site;
  readonly #task: Task;
  readonly #guest: RemoteGuest;
  readonly #proxyFiles: ProxyFiles;
  /** Those of the first proof. */
  readonly #probers: Probers;
  readonly #sidecar: Connection<SidecarLink>;
  readonly #proxy: Connection<Transfer>;
  readonly #files: Connection<Transfer>;
  readonly #listeners = new Set<Reporter>();
  /** The pods that are known to run, until a connection to one fails. */
  readonly #known = new Map<Role, Promise<RunningPod>>();
  #loss: string | undefined;
  /** Why the last try to connect failed. */
  #cutOff: unknown;
  /** The cluster has turned the user away, which trying again does not mend. */
  #isRefused = false;
  /** Nothing has run since its walls were proved and its files were sent. */
  #isFresh = false;

  /** `earlier` are the runs of a monitor that has gone. */
  constructor(site: Site, earlier: string[] = []) {
    const { store, workspace, name } = site.record.task;
    this.#site = site;
    this.#task = new TaskStore(store, workspace).task(name);
    this.#guest = new RemoteGuest(earlier, () => this.#explainLoss());
    this.#proxyFiles = new ProxyFiles(site.directory);
    this.#probers = new Probers(site.cluster);
    const transfer = async (role: Role) => new Transfer(await this.#exec(role, TRANSFER), transfersOf(site.directory));
    this.#proxy = new Connection(() => transfer('proxy'));
    this.#files = new Connection(() => transfer('agent'));
    this.#sidecar = new Connection(() => this.#link());
    const never = () => Promise.reject(new Error('a pod cannot be paused'));
    this.guest = {
      ...{ stream: this.#guest.stream, name: undefined, mount: undefined, pause: never, resume: never },
      isAlone: async () => true,
      output: () => site.pods.output('agent'),
      loss: () => this.#loss,
      end: () => this.#guest.end(),
    };
  }

  /** For a pod that runs while another is still starting. Whatever fails here is met again by `open`. */
  meet(pod: RunningPod): void {
    this.#probers.enter(pod).catch(() => {});
    if (pod.container !== 'proxy' || this.#known.has('proxy')) return;
    this.#known.set('proxy', Promise.resolve(pod));
    this.#proxy.get().catch(() => {});
  }

  /** For pods that have just started. The proof, the files and the guest's start wait for nothing but their own needs. */
  async open(
    pods: Record<Role | 'probe', RunningPod>,
    trees: Promise<Tree[]>,
    opening: Extract<ToSidecar, { type: 'open' }>,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    for (const role of ['agent', 'proxy'] as const) this.#known.set(role, Promise.resolve(pods[role]));
    const proxy = this.#proxy.use((transfer) => this.#proxyFiles.sendFirst(transfer));
    const guest = this.#sidecar.get().then((link) => link.send(opening));
    // The proxy now waits for the monitor's heartbeat, however long the agent's pod takes.
    proxy.then(() => this.#keepProxy()).catch(() => {});
    guest.then(() => this.#keepSidecar()).catch(() => {});
    await allDone([
      proxy,
      guest,
      proveWalls(this.#site.cluster, pods, signal, this.#probers),
      trees.then((all) => this.#send(all)),
    ]);
    // It ends by itself otherwise.
    this.#site.pods.removeProbe().catch(() => {});
    this.#isFresh = true;
  }

  /** For pods that an earlier monitor started. */
  async rejoin(): Promise<KeptRun[]> {
    const hello = await unlessGone(this.#sidecar.get().then((link) => link.hello()));
    this.#keepProxy();
    this.#keepSidecar();
    return hello?.runs ?? [];
  }

  async prepare(plan: SandboxPlan, spec: RunSpec): Promise<void> {
    const { cluster, host } = this.#site;
    const isFresh = this.#isFresh;
    this.#isFresh = false;
    const { stock } = await (await this.#sidecar.get()).hello();
    const agents = storeEntriesOf(spec).flatMap((entry): Tree | [] => {
      const local = join(agentStore(host.paths), entry);
      if (stock.includes(entry) || !existsSync(local)) return [];
      return { name: `agents-${digest(entry)}`, local, remote: join(POD.volume, 'agents', entry) };
    });
    if (isFresh) return this.#send(agents);
    const [agent, proxy] = await Promise.all([this.#podOf('agent'), this.#podOf('proxy')]);
    const trees = outgoingTrees(plan, this.#task, host);
    await allDone([proveWalls(cluster, { agent, proxy }), trees.then((all) => this.#send([...all, ...agents]))]);
  }

  async collect(what: Collected): Promise<void> {
    const pull = (transfer: Transfer) => allDone(returningTrees(this.#task).map((tree) => transfer.pull(tree)));
    await this.#reach();
    await allDone([
      unlessGone(this.#proxy.use((transfer) => this.#proxyFiles.fetch(transfer))),
      ...(what === 'work' ? [unlessGone(this.#files.use(pull))] : []),
    ]);
  }

  async withdraw(): Promise<void> {
    for (let left = WITHDRAWAL.tries; ; await sleep(WITHDRAWAL.pauseMs)) {
      try {
        await this.#reach();
        await within(DELIVERY_MS, this.#guest.end());
        await this.collect('work');
        break;
      } catch (error) {
        if (--left === 0) throw error;
      }
    }
    this.close();
    // Whoever clears the sandbox away tries again.
    await this.#site.pods.remove({ readers: true }).catch(() => {});
  }

  tell(report: Reporter): () => void {
    this.#listeners.add(report);
    return () => void this.#listeners.delete(report);
  }

  dialProxy(): Promise<Duplex> {
    return this.#exec('proxy', joinCommand(sharedFiles(POD.scratch).bridgeSocket));
  }

  close(): void {
    for (const connection of [this.#sidecar, this.#proxy, this.#files, this.#probers]) connection.close();
  }

  /** Only a beat tells soon that a connection has broken unnoticed. A cluster that is known to be silent gets a short try. */
  async #reach(): Promise<void> {
    const reached = unlessGone(this.#sidecar.use((link) => link.check())).then(() => true);
    if (!(await within(SHORT_TRY_MS, reached)) && this.#cutOff instanceof Unreachable) throw this.#cutOff;
    await reached;
  }

  async #send(trees: Tree[]): Promise<void> {
    if (trees.length > 0) await this.#files.use((transfer) => allDone(trees.map((tree) => transfer.push(tree))));
  }

  #pause(): number {
    return this.#isRefused ? AFTER_REFUSAL_MS : 0;
  }

  #keepProxy(): void {
    void this.#proxy.keep(
      (transfer) => this.#proxyFiles.follow(transfer),
      () => this.#pause(),
    );
  }

  #keepSidecar(): void {
    void this.#sidecar.keep(
      (link) => link.beat(),
      (error) => {
        if (!this.#cutOff) this.#warn(`lost the connection to the cluster, and keeps trying: ${causeAndFix(error)}`);
        this.#cutOff = error;
        return this.#pause();
      },
    );
  }

  async #link(): Promise<SidecarLink> {
    // What broke one connection has most likely broken the others.
    for (const { current } of this.#guest.hasJoined ? [this.#proxy, this.#files] : []) current?.close();
    const stream = await this.#exec('agent', joinCommand(POD.socket)).catch((error) => {
      if (error instanceof VolumeGone) this.#guest.giveUp();
      throw error;
    });
    const link = new SidecarLink(stream, (message, from) => this.#guest.hear(message, from));
    await link.hello();
    this.#cutOff = undefined;
    return link;
  }

  #warn(text: string): void {
    for (const report of this.#listeners) report.warn(text);
  }

  async #exec(role: Role, command: string[]): Promise<Duplex> {
    const pod = this.#podOf(role);
    const forget = () => this.#known.get(role) === pod && this.#known.delete(role);
    try {
      const { name, container } = await pod;
      const stream = await this.#site.cluster.exec(name, container, command);
      return stream.once('close', forget);
    } catch (error) {
      forget();
      throw error;
    }
  }

  #podOf(role: Role): Promise<RunningPod> {
    const pod = this.#known.get(role) ?? this.#locate(role);
    this.#known.set(role, pod);
    pod.catch(() => this.#known.delete(role));
    return pod;
  }

  async #find(role: Role): Promise<Found> {
    const found = await this.#site.pods.find(role).catch((error) => {
      this.#isRefused = !(error instanceof Unreachable);
      throw error;
    });
    this.#isRefused = false;
    if ('pod' in found) return found;
    this.#loss ??= `the ${role}'s pod ${found.gone}; its volume keeps the work`;
    // Its reader may be slow to start, which is no silence of the cluster's.
    if (role === 'agent') this.#cutOff = undefined;
    return found;
  }

  /** A pod's status follows what has happened to it by a second or so. */
  async #explainLoss(): Promise<void> {
    for (let left = EXPLANATION.tries; left > 0 && this.#loss === undefined; left--) {
      await within(EXPLANATION.pauseMs, this.#find('agent')).catch(() => {});
      if (this.#loss === undefined) await sleep(EXPLANATION.pauseMs);
    }
  }

  async #locate(role: Role): Promise<RunningPod> {
    const { pods, record } = this.#site;
    const found = await this.#find(role);
    if ('pod' in found) return found.pod;
    // Without its proxy a run can do nothing more, and a new one would have another address.
    void this.#guest.end();
    const reader = found.remains ?? (await pods.reader(role, record.plan));
    if (reader) return reader;
    const cause = `the ${role}'s volume has been deleted from the cluster, with whatever had not been fetched`;
    this.#loss = cause;
    throw new VolumeGone(cause, 'Start another run.');
  }
}

/** Nothing more can be had from a volume that has been deleted. */
function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error) => (error instanceof VolumeGone ? undefined : Promise.reject(error)));
}

/** The agents, adapters and declared versions that a run is given. */
export function storeEntriesOf({ command, env }: Pick<RunSpec, 'command' | 'env'>): string[] {
  const paths = [...command, ...Object.values(env)]
    .join(' ')
    .matchAll(new RegExp(`${INSIDE.agents}/(\\w[\\w.+@-]*)`, 'g'));
  return [...new Set([...paths].flatMap(([, entry]) => entry ?? []))];
}
