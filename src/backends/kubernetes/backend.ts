import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { DownloadProxy } from '../../config/upstream.ts';
import { LeaError } from '../../errors.ts';
import { sharedFiles } from '../../protocol/layout.ts';
import { readPolicy } from '../../protocol/policy.ts';
import type {
  Backend,
  Fit,
  Host,
  Presence,
  RejoinedSandbox,
  RemoteBackend,
  SandboxPlan,
  StartedSandbox,
} from '../backend.ts';
import type { Diagnosis } from '../diagnosis.ts';
import { imageFit } from '../image.ts';
import { parseAddress } from './address.ts';
import { Cluster } from './cluster.ts';
import { COPY, checkMounts, outgoingTrees, taskOf, volumeMountsOf } from './contents.ts';
import { podRecipes } from './image-recipes.ts';
import { imagesFor, publishImages } from './images.ts';
import { LABELS } from './objects.ts';
import { podPlanOf } from './plan.ts';
import { listOwned, Pods } from './pods.ts';
import {
  type ClusterRecord,
  disenrol,
  enrol,
  forgetCluster,
  ownerOf,
  readClusterRecord,
  readClusters,
  transfersOf,
  writeClusterRecord,
} from './record.ts';
import { checkLimits } from './resources.ts';
import { ClusterSandbox, type Site } from './sandbox.ts';
import { podSystemFiles } from './system.ts';
import { unfetchedIn } from './transfer-record.ts';

const PATIENCE_MS = 6_000;
const VOLUME_GONE =
  "the task's volume has been deleted, so it goes on from the work that was last fetched, without its home or ignored files";

export class KubernetesBackend implements Backend, RemoteBackend {
  readonly name = 'kubernetes';
  readonly endpoint: string;
  readonly resolvesNames = true;
  readonly remote = this;
  readonly #host: Host;
  readonly #cluster: Cluster;
  #sandbox: ClusterSandbox | undefined;

  constructor(endpoint: string, host: Host) {
    this.endpoint = endpoint;
    this.#host = host;
    this.#cluster = new Cluster(parseAddress(endpoint), host);
  }

  check(plan: SandboxPlan): void {
    if (plan.nested) throw new LeaError('A restricted pod cannot run containers of its own.', 'Set nested to false.');
    checkLimits(plan.limits);
    imagesFor(plan, this.#host.paths);
    if (plan.task) checkMounts(plan, taskOf(plan));
  }

  async diagnose(): Promise<Diagnosis> {
    return (await import('./diagnosis.ts')).diagnoseCluster(this.endpoint, this.#host);
  }

  revision(plan: SandboxPlan): string {
    const { agent, proxy } = podRecipes(plan);
    return `${agent.name} ${proxy.name}`;
  }

  /** Only `lea build` writes to a registry. */
  async prepare(): Promise<void> {}

  async publish(plan: SandboxPlan, entries: string[], proxy: DownloadProxy | undefined): Promise<void> {
    await publishImages(plan, entries, this.#host, proxy);
  }

  async list(): Promise<Presence[]> {
    const owner = readClusters(this.#host.paths)?.owner;
    const found = owner === undefined ? [] : await listOwned(this.#cluster, owner);
    // So that a cluster which is no longer used is no longer asked.
    if (found.length === 0) await disenrol(this.#host.paths, this.endpoint);
    return found;
  }

  fit(): Fit {
    return imageFit(this.name);
  }

  async start(plan: SandboxPlan, signal?: AbortSignal): Promise<StartedSandbox> {
    const { id, directory } = plan;
    const task = taskOf(plan);
    const system = podSystemFiles(plan);
    const record: ClusterRecord = {
      version: 1,
      endpoint: this.endpoint,
      task: { store: task.store.directory, workspace: plan.workspace, name: task.name },
      plan: podPlanOf(plan, imagesFor(plan, this.#host.paths), [...volumeMountsOf(plan), ...system.mounts]),
    };
    const isFirst = readClusterRecord(directory) === undefined;
    await this.#enrol();
    const site = this.#siteOf(id, record);
    if (!isFirst && !(await site.pods.hasVolume('agent'))) this.#host.report.warn(VOLUME_GONE);
    writeClusterRecord(directory, record);
    const sandbox = new ClusterSandbox(site);
    const slow = setTimeout(() => this.#host.report.note('starting its pods, and sending its files'), PATIENCE_MS);
    try {
      const files = sharedFiles(directory);
      const starting = site.pods.start(record.plan, readFileSync(files.sealKey), signal, (pod) => sandbox.meet(pod));
      const trees = outgoingTrees(plan, task, this.#host);
      trees.catch(() => {});
      const pods = await starting;
      const idleSeconds = readPolicy(files)?.policy.idleSeconds ?? 0;
      await sandbox.open(
        pods,
        trees,
        { type: 'open', files: system.contents(pods.proxy.address), idleSeconds },
        signal,
      );
    } catch (error) {
      sandbox.close();
      // Nothing has run there, so its volumes hold nothing to keep.
      if (isFirst) await this.discard(id).catch(() => {});
      throw error;
    } finally {
      clearTimeout(slow);
    }
    return this.#hold(sandbox);
  }

  async rejoin(id: string, runs: string[]): Promise<RejoinedSandbox> {
    const record = readClusterRecord(this.#directoryOf(id));
    if (!record)
      throw new LeaError(`The record of the pods of ${id} is damaged.`, 'Discard its task with: lea drop --yes');
    const sandbox = new ClusterSandbox(this.#siteOf(id, record), runs);
    const kept = await sandbox.rejoin();
    return { ...this.#hold(sandbox), kept };
  }

  async dialProxy(): Promise<Duplex> {
    if (!this.#sandbox) throw new LeaError('The sandbox has stopped.', 'Start a run in it.');
    return this.#sandbox.dialProxy();
  }

  async proxyOutput(id: string): Promise<string> {
    return this.#podsOf(id).output('proxy');
  }

  /** Its volumes stay, with the task's home and all that has not been fetched. */
  async remove(id: string): Promise<void> {
    if (readClusters(this.#host.paths)) await this.#podsOf(id).remove();
  }

  leftBehind(id: string): Promise<string[]> {
    return unfetchedIn(join(transfersOf(this.#directoryOf(id)), COPY));
  }

  async discard(id: string): Promise<void> {
    const directory = this.#directoryOf(id);
    if (readClusterRecord(directory)?.endpoint === this.endpoint) forgetCluster(directory);
    // So that a prune looks there, if this fails.
    await enrol(this.#host.paths, this.endpoint);
    await this.#podsOf(id).discard();
  }

  /** A namespace that was mistyped is not remembered. */
  async #enrol(): Promise<void> {
    const { paths } = this.#host;
    if (!readClusters(paths)?.endpoints.includes(this.endpoint))
      await this.#cluster.list('Pod', { [LABELS.owner]: '' });
    await enrol(paths, this.endpoint);
  }

  #hold(sandbox: ClusterSandbox): StartedSandbox {
    this.#sandbox = sandbox;
    // Its walls are proved as each run is prepared.
    return { guest: sandbox.guest, remote: sandbox, verify() {} };
  }

  #siteOf(id: string, record: ClusterRecord): Site {
    const pods = this.#podsOf(id);
    return { cluster: this.#cluster, pods, host: this.#host, directory: this.#directoryOf(id), record };
  }

  #podsOf(id: string): Pods {
    return new Pods(this.#cluster, ownerOf(this.#host.paths), id, this.#host.report);
  }

  #directoryOf(id: string): string {
    return join(this.#host.paths.state, 'sandboxes', id);
  }
}
