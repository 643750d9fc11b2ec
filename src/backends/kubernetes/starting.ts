import { setTimeout as sleep } from 'node:timers/promises';
import type { CoreV1Event, V1PersistentVolumeClaim, V1Pod } from '@kubernetes/client-node';
import { LeaError } from '../../errors.ts';
import type { Reporter } from '../../system/reporter.ts';
import type { Cluster } from './cluster.ts';
import { awaitsVolume, failureOf, isRunning, judgeDelay, PATIENCE_MS } from './pod-status.ts';

/** Most pods run by then, and cost no look at their events. */
const FIRST_LOOK_MS = 6_000;

/** The scheduler can miss that a volume was bound while it looked at the pod, and then looks again only after minutes. */
export class Overlooked extends LeaError {
  readonly pod: V1Pod;

  constructor(pod: V1Pod) {
    super(`The pod ${pod.metadata?.name} still waits for a volume that is ready.`, 'Try again.');
    this.pod = pod;
  }
}

/** Gives the pods, in the same order, once all are running. Throws as soon as one never will. */
export async function awaitRunning(
  cluster: Cluster,
  labels: Record<string, string>,
  created: V1Pod[],
  report: Reporter,
  signal: AbortSignal | undefined,
  onRunning: (pod: V1Pod) => void,
): Promise<V1Pod[]> {
  let pods = created;
  const areRunning = (present: V1Pod[]) => {
    pods = created.map(({ metadata }) => {
      const pod = present.find((one) => one.metadata?.uid === metadata?.uid);
      if (!pod) throw new LeaError(`The pod ${metadata?.name} was deleted as it started.`, 'Try again.');
      const failure = failureOf(pod);
      if (failure) throw failure;
      return pod;
    });
    for (const pod of pods.filter(isRunning)) onRunning(pod);
    return pods.every(isRunning);
  };

  const ending = new AbortController();
  const end = () => ending.abort(signal?.reason);
  signal?.throwIfAborted();
  signal?.addEventListener('abort', end);
  try {
    await Promise.race([
      cluster.watch('Pod', labels, areRunning, ending.signal),
      judgeDelays(cluster, () => pods.filter((pod) => !isRunning(pod)), report, ending.signal),
    ]);
    return pods;
  } finally {
    signal?.removeEventListener('abort', end);
    end();
  }
}

/** Events cannot be selected by their object's labels, so a watch would bring those of every pod in the namespace. */
async function judgeDelays(
  cluster: Cluster,
  late: () => V1Pod[],
  report: Reporter,
  signal: AbortSignal,
): Promise<never> {
  let hasTold = false;
  for (let waited = 0; ; ) {
    const pause = waited === 0 ? FIRST_LOOK_MS : PATIENCE_MS.unschedulable - (waited % PATIENCE_MS.unschedulable);
    await sleep(pause, undefined, { signal });
    waited += pause;
    for (const { metadata } of late()) {
      const current = () => late().find((pod) => pod.metadata?.uid === metadata?.uid);
      const volume = await volumeOf(cluster, current());
      const events = await eventsOf(cluster, [current(), volume]);
      signal.throwIfAborted();
      const pod = current();
      if (pod && awaitsVolume(pod) && volume?.status?.phase === 'Bound') throw new Overlooked(pod);
      const verdict = pod && judgeDelay(pod, events, waited);
      if (verdict instanceof LeaError) throw verdict;
      if (verdict && !hasTold)
        report.note(`Waiting for ${verdict}, for up to ${PATIENCE_MS.progressing / 60_000} minutes.`);
      hasTold ||= verdict !== undefined;
    }
  }
}

/** Only until the pod has a node. */
async function volumeOf(cluster: Cluster, pod: V1Pod | undefined): Promise<V1PersistentVolumeClaim | undefined> {
  const claim = pod?.spec?.volumes?.find((one) => one.persistentVolumeClaim)?.persistentVolumeClaim?.claimName;
  return claim && !pod?.spec?.nodeName ? cluster.read('PersistentVolumeClaim', claim) : undefined;
}

/** Oldest first. */
async function eventsOf(
  cluster: Cluster,
  objects: (V1Pod | V1PersistentVolumeClaim | undefined)[],
): Promise<CoreV1Event[]> {
  // By uid, since the events of an earlier object with that name are still there.
  const uids = objects.flatMap((object) => object?.metadata?.uid ?? []);
  const lists = await Promise.all(uids.map((uid) => cluster.list('Event', {}, { 'involvedObject.uid': uid })));
  const timeOf = ({ lastTimestamp, eventTime }: CoreV1Event) => new Date(lastTimestamp ?? eventTime ?? 0).getTime();
  return lists.flat().sort((one, other) => timeOf(one) - timeOf(other));
}
