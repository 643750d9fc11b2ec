import { isDeepStrictEqual } from 'node:util';
import type { V1NetworkPolicy, V1ObjectMeta, V1PersistentVolumeClaim, V1Pod } from '@kubernetes/client-node';
import { LeaError } from '../../errors.ts';
import type { Reporter } from '../../system/reporter.ts';
import { allDone } from '../../system/waiting.ts';
import type { Presence } from '../backend.ts';
import { type Cluster, type Kind, Refused, unless } from './cluster.ts';
import {
  agentPod,
  type Identity,
  LABELS,
  labelsOf,
  nameOf,
  networkPolicies,
  probePod,
  proxyPod,
  type Role,
  readerPod,
  sealSecret,
  volumeClaim,
} from './objects.ts';
import type { PodPlan } from './plan.ts';
import { whyGone } from './pod-status.ts';
import { awaitRunning, Overlooked } from './starting.ts';

export type { Role };

export interface RunningPod {
  name: string;
  /** The trusted one: sidecar, proxy, probe or reader. */
  container: string;
  address: string;
  /** The node's address. */
  node: string;
  labels: Record<string, string>;
}

export type StartedPods = Record<Role | 'probe', RunningPod>;

type OnRunning = (pod: RunningPod) => void;

/** `gone` follows "The pod" in a sentence. `remains` is there if the agent's container has ended and the sidecar runs. */
export type Found = { pod: RunningPod } | { gone: string; remains?: RunningPod };

interface Stored {
  kind?: string;
  metadata?: V1ObjectMeta;
}

const ROLES = ['agent', 'proxy'] as const;
const REMOVAL_MS = 60_000;

/** The objects of one sandbox. Callers hold its lock. Only what has its owner's label and its own is used or deleted. */
export class Pods {
  readonly #cluster: Cluster;
  readonly #id: Identity;
  readonly #labels: Record<string, string>;
  readonly #report: Reporter;

  constructor(cluster: Cluster, owner: string, sandbox: string, report: Reporter) {
    this.#cluster = cluster;
    this.#id = { owner, sandbox };
    this.#labels = labelsOf(this.#id);
    this.#report = report;
  }

  /**
   * If it fails or is given up, its pods and Secret are deleted. Its volumes and policies stay.
   * `onRunning` hears of each pod that runs, perhaps more than once, while the others may still be starting.
   */
  start(plan: PodPlan, sealKey: Buffer, signal?: AbortSignal, onRunning?: OnRunning): Promise<StartedPods> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const giveUp = () => reject(signal?.reason);
      signal?.addEventListener('abort', giveUp);
      this.#start(plan, sealKey, signal, onRunning)
        .then(resolve, reject)
        .finally(() => signal?.removeEventListener('abort', giveUp));
    });
  }

  async find(role: Role): Promise<Found> {
    const pod = await this.#own('Pod', nameOf(this.#id, role));
    if (!pod) return { gone: 'was deleted' };
    const gone = whyGone(pod) ?? (pod.status?.phase === 'Pending' ? 'has not started' : undefined);
    if (!gone) return { pod: runningPod(pod) };
    const sidecar = pod.status?.containerStatuses?.find(({ name }) => name === 'sidecar');
    return sidecar?.state?.running && !pod.metadata?.deletionTimestamp ? { gone, remains: runningPod(pod) } : { gone };
  }

  async hasVolume(role: Role): Promise<boolean> {
    const claim = await this.#own('PersistentVolumeClaim', nameOf(this.#id, role));
    return claim !== undefined && holdsWork(claim);
  }

  /** Undefined if the volume has gone, or was never made. */
  async reader(role: Role, plan: PodPlan): Promise<RunningPod | undefined> {
    const wanted = readerPod(this.#id, role, plan);
    const [claim, earlier, policies] = await Promise.all([
      this.#own('PersistentVolumeClaim', nameOf(this.#id, role)),
      this.#own('Pod', nameOf(this.#id, `${role}-reader`)),
      this.#cluster.list('NetworkPolicy', this.#labels),
    ]);
    if (!claim || !holdsWork(claim) || claim.status?.phase === 'Lost') return undefined;
    await this.#erase('Pod', earlier ? [earlier] : []);
    const isReaders = ({ metadata }: Stored) => metadata?.labels?.[LABELS.role] === 'reader';
    await this.#placePolicies(networkPolicies(this.#id).filter(isReaders), policies);
    const [pod] = await this.#run([wanted]);
    return pod;
  }

  /** What the pod's containers last printed. */
  async output(role: Role): Promise<string> {
    const name = nameOf(this.#id, role);
    const statuses = (await this.#own('Pod', name))?.status?.containerStatuses ?? [];
    const logs = statuses.map((status) => this.#cluster.log(name, status.name));
    return (await Promise.all(logs)).join('');
  }

  async removeProbe(): Promise<void> {
    const probe = await this.#own('Pod', nameOf(this.#id, 'probe'));
    if (probe) await this.#delete('Pod', probe);
  }

  /** The pods and the Secret. Waits until they have gone. */
  async remove({ readers = false } = {}): Promise<void> {
    const pods = await this.#cluster.list('Pod', this.#labels);
    const chosen = pods.filter(({ metadata }) => readers || metadata?.labels?.[LABELS.role] !== 'reader');
    await allDone([this.#erase('Pod', chosen), this.#deleteSecret()]);
  }

  /** Everything. The policies go last, so that no pod is ever without them. */
  async discard(): Promise<void> {
    await this.remove({ readers: true });
    for (const kind of ['PersistentVolumeClaim', 'NetworkPolicy'] as const) {
      await this.#erase(kind, await this.#cluster.list(kind, this.#labels));
    }
  }

  async #start(plan: PodPlan, sealKey: Buffer, signal?: AbortSignal, onRunning?: OnRunning): Promise<StartedPods> {
    const wanted = [agentPod, proxyPod, probePod].map((make) => make(this.#id, plan));
    const [pods, claims, policies] = await Promise.all([
      this.#cluster.list('Pod', this.#labels),
      this.#cluster.list('PersistentVolumeClaim', this.#labels),
      this.#cluster.list('NetworkPolicy', this.#labels),
    ]);
    signal?.throwIfAborted();
    await this.#erase('Pod', pods);
    signal?.throwIfAborted();
    // A pod that comes before its volume or its Secret is put off for seconds.
    const secret = this.#placeSecret(sealKey);
    try {
      await allDone([
        secret,
        this.#placePolicies(networkPolicies(this.#id), policies),
        this.#placeClaims(plan, claims),
      ]);
      signal?.throwIfAborted();
      const [agent, proxy, probe] = await this.#run(wanted, signal, onRunning);
      return { agent, proxy, probe } as StartedPods;
    } catch (error) {
      await secret.then((made) => this.#delete('Secret', made)).catch(() => {});
      throw error;
    }
  }

  /** A pod that is left pending could start when nobody expects it. */
  async #run(wanted: V1Pod[], signal?: AbortSignal, onRunning?: OnRunning): Promise<RunningPod[]> {
    const creations = wanted.map((pod) => this.#create(pod));
    try {
      const tell = (pod: V1Pod) => onRunning?.(runningPod(pod));
      for (let replaced = 0; ; replaced++) {
        const created = await Promise.all(creations);
        try {
          return (await awaitRunning(this.#cluster, this.#labels, created, this.#report, signal, tell)).map(runningPod);
        } catch (error) {
          if (!(error instanceof Overlooked) || replaced === ROLES.length) throw error;
          // A new pod is looked at anew, and lea may not change one.
          await this.#erase('Pod', [error.pod]);
          for (const [at, pod] of wanted.entries()) {
            if (pod.metadata?.name === error.pod.metadata?.name) creations[at] = this.#create(pod);
          }
        }
      }
    } catch (error) {
      await Promise.allSettled(creations.map(async (creation) => this.#delete('Pod', await creation)));
      throw error;
    }
  }

  #placePolicies(wanted: V1NetworkPolicy[], present: V1NetworkPolicy[]): Promise<void> {
    return allDone(
      wanted.map(async (policy) => {
        const old = present.find(({ metadata }) => metadata?.name === policy.metadata?.name);
        if (old && !old.metadata?.deletionTimestamp && isDeepStrictEqual(old.spec, policy.spec)) return;
        if (old) await this.#delete('NetworkPolicy', old);
        await this.#create(policy);
      }),
    );
  }

  /** A claim that was never bound is made anew, since it may name a storage class that the user has since corrected. */
  async #placeClaims(plan: PodPlan, present: V1PersistentVolumeClaim[]): Promise<void> {
    await this.#erase(
      'PersistentVolumeClaim',
      present.filter((claim) => !holdsWork(claim)),
    );
    const kept = present.filter(holdsWork).map(({ metadata }) => metadata?.name);
    const missing = ROLES.filter((role) => !kept.includes(nameOf(this.#id, role)));
    await allDone(missing.map((role) => this.#create(volumeClaim(this.#id, role, plan))));
  }

  async #placeSecret(key: Buffer): Promise<Stored> {
    const secret = sealSecret(this.#id, key);
    const made = await unless([409], this.#cluster.create(secret));
    if (made) return made;
    await this.#deleteSecret();
    return this.#create(secret);
  }

  /** lea may not read Secrets, so this alone is known by its name, which has the owner and the sandbox in it. */
  #deleteSecret(): Promise<void> {
    return this.#cluster.delete('Secret', nameOf(this.#id, 'seal'));
  }

  async #own<K extends 'Pod' | 'PersistentVolumeClaim'>(kind: K, name: string) {
    const object = await this.#cluster.read(kind, name);
    const labels = object?.metadata?.labels ?? {};
    return Object.entries(this.#labels).every(([key, value]) => labels[key] === value) ? object : undefined;
  }

  #create<T extends Stored>(object: T): Promise<T> {
    return this.#cluster.create(object).catch((error) => {
      if (!(error instanceof Refused && error.status === 409)) throw error;
      throw new LeaError(
        `The namespace ${this.#cluster.address.namespace} has a ${object.kind} named ${object.metadata?.name} that lea does not know as this task's.`,
        'Delete it if it is yours, or give the task another name.',
      );
    });
  }

  #delete(kind: Kind, { metadata }: Stored): Promise<void> {
    return this.#cluster.delete(kind, String(metadata?.name), metadata?.uid);
  }

  /** Deletes, and waits. Never by force: a pod on a silent node may still be writing to its volume. */
  async #erase(kind: Kind, objects: Stored[]): Promise<void> {
    await allDone(objects.map((object) => this.#delete(kind, object)));
    if (objects.length === 0 || kind === 'NetworkPolicy') return;
    let left = objects;
    const haveGone = (present: Stored[]) => {
      left = objects.filter(({ metadata }) => present.some((one) => one.metadata?.uid === metadata?.uid));
      return left.length === 0;
    };
    const patience = AbortSignal.timeout(REMOVAL_MS);
    await this.#cluster.watch(kind, this.#labels, haveGone, patience).catch((error) => {
      if (error !== patience.reason) throw error;
      const name = left[0]?.metadata?.name;
      throw new LeaError(
        `The ${kind} ${name} is still there a minute after it was deleted.`,
        `Try again later. To see what holds it: kubectl --namespace ${this.#cluster.address.namespace} describe ${kind} ${name}`,
      );
    });
  }
}

/** The sandboxes that have anything in the namespace. */
export async function listOwned(cluster: Cluster, owner: string): Promise<Presence[]> {
  const labels = { [LABELS.owner]: owner };
  const [pods, ...others] = await Promise.all([
    cluster.list('Pod', labels),
    cluster.list('PersistentVolumeClaim', labels),
    cluster.list('NetworkPolicy', labels),
  ]);
  const ids = new Set([pods, ...others].flat().flatMap(({ metadata }) => metadata?.labels?.[LABELS.sandbox] ?? []));
  // A proxy that is being started again counts.
  const isUp = (pod: V1Pod) => pod.status?.phase === 'Running' && !whyGone(pod);
  const running = new Set(pods.filter(isUp).map(({ metadata }) => metadata?.name));
  return [...ids].map((id) => ({ id, up: ROLES.every((role) => running.has(nameOf({ owner, sandbox: id }, role))) }));
}

function holdsWork({ metadata, spec }: V1PersistentVolumeClaim): boolean {
  return Boolean(spec?.volumeName) && !metadata?.deletionTimestamp;
}

function runningPod({ metadata, status }: V1Pod): RunningPod {
  return {
    name: String(metadata?.name),
    // Admission may have put another container first.
    container: String(metadata?.labels?.[LABELS.role]).replace('agent', 'sidecar'),
    address: status?.podIP ?? '',
    node: status?.hostIP ?? '',
    labels: metadata?.labels ?? {},
  };
}
