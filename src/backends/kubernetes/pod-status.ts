// What a pod's status and events mean.

import type { CoreV1Event, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { LeaError } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import { LABELS } from './objects.ts';
import { quoted } from './refusals.ts';

export const PATIENCE_MS = { unschedulable: 20_000, starting: 3 * 60_000, progressing: 10 * 60_000 };

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
const START_FAILURES = [
  'CreateContainerConfigError',
  'CreateContainerError',
  'RunContainerError',
  'PostStartHookError',
  'CrashLoopBackOff',
];
/** By the cluster autoscaler, and by Karpenter. */
const SCALING = ['TriggeredScaleUp', 'Nominated'];

const REBUILD = 'Run: lea build --backend kubernetes';
const ASK_ADMINISTRATOR = "Try again. If it happens again, show this to the cluster's administrator.";

export function isRunning(pod: V1Pod): boolean {
  const { phase, podIP, containerStatuses = [] } = pod.status ?? {};
  return phase === 'Running' && !!podIP && !whyGone(pod) && containerStatuses.every(({ state }) => state?.running);
}

/** What has become of a pod that will not run again, to follow its name in a sentence. */
export function whyGone({ metadata, spec, status }: V1Pod): string | undefined {
  const disruption = status?.conditions?.find((one) => one.type === 'DisruptionTarget' && one.status === 'True');
  const isOver = status?.phase === 'Failed' || status?.phase === 'Succeeded';
  if (status?.reason === 'Evicted' || (disruption && (isOver || metadata?.deletionTimestamp))) {
    return `was evicted${detail(status?.message ?? disruption?.message)}`;
  }
  if (metadata?.deletionTimestamp) return 'was deleted';
  if (isOver && status.reason) return `was ended by its node${detail(status.message ?? status.reason)}`;
  if (!isOver && spec?.restartPolicy !== 'Never') return undefined;
  const ends = (status?.containerStatuses ?? []).flatMap(({ state }) => state?.terminated ?? []);
  if (ends.some(({ reason }) => reason === 'OOMKilled')) return 'ran out of memory';
  const failed = ends.find(({ exitCode }) => exitCode !== 0);
  if (failed) return `ended with ${failed.exitCode}${detail(failed.message)}`;
  return isOver || ends.length > 0 ? 'has ended' : undefined;
}

/** Why a starting pod will never run, if its status shows that. */
export function failureOf(pod: V1Pod): LeaError | undefined {
  const gone = whyGone(pod);
  if (gone) return new LeaError(`${subject(pod)} ${gone}.`, fixForEnd(gone));
  return (pod.status?.containerStatuses ?? []).map((status) => containerFailure(pod, status)).find(Boolean);
}

/** Why to give up on a pod that is not running yet; or else, if it will take long, what it waits for. */
export function judgeDelay(pod: V1Pod, events: CoreV1Event[], waitedMs: number): LeaError | string | undefined {
  const last = (...reasons: string[]) => events.findLast(({ reason }) => reasons.includes(reason ?? ''));
  const warnings = events.filter(({ type }) => type === 'Warning');
  const scheduling = unscheduled(pod);

  const storage = events.find(({ message }) =>
    /storageclass\S* ".*" not found|no storage class is set/.test(message ?? ''),
  );
  if (storage && !pod.spec?.nodeName) {
    const fix = 'Set kubernetes.storageClass to one of: kubectl get storageclasses';
    return new LeaError(`${subject(pod)} cannot get its volume${detail(storage.message)}.`, fix);
  }
  const runtime = warnings.find(({ message }) => /no runtime for|failed to find runtime handler/.test(message ?? ''));
  if (runtime) {
    const fix = 'Remove the setting `runtime`, or name a RuntimeClass that the nodes have.';
    return new LeaError(`${subject(pod)} cannot start${detail(runtime.message)}.`, fix);
  }

  const isScaling = last(...SCALING) || pod.status?.nominatedNodeName;
  const hasPulled = last('Pulling');
  if ((isScaling || hasPulled) && waitedMs < PATIENCE_MS.progressing) {
    if (scheduling) return 'the cluster to make room';
    return last('Pulling', 'Pulled')?.reason === 'Pulling' ? 'the node to pull the image' : undefined;
  }
  const isProvisioning = awaitsVolume(pod) && !last('ProvisioningFailed');
  if (scheduling && !isProvisioning) {
    if (waitedMs < PATIENCE_MS.unschedulable) return undefined;
    const fix = `Try again when other tasks have ended, or add a node. It needs Linux on ${pod.spec?.nodeSelector?.['kubernetes.io/arch']}, and a way to the task's volume.`;
    const why = last('ProvisioningFailed')?.message ?? scheduling.message;
    return new LeaError(`${subject(pod)} is pending, as no node can take it${detail(why)}.`, fix);
  }
  if (waitedMs < PATIENCE_MS.starting) return undefined;
  const why = detail((warnings.at(-1) ?? events.at(-1))?.message);
  return new LeaError(
    `${subject(pod)} has not started in ${Math.floor(waitedMs / 60_000)} minutes${why}.`,
    ASK_ADMINISTRATOR,
  );
}

/** Whether the scheduler, when it last looked, found the pod's volume still being made. */
export function awaitsVolume(pod: V1Pod): boolean {
  return /unbound immediate/.test(unscheduled(pod)?.message ?? '');
}

function unscheduled(pod: V1Pod) {
  return pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
}

function containerFailure(pod: V1Pod, { image, state, lastState }: V1ContainerStatus): LeaError | undefined {
  const { reason = '', message = '' } = state?.waiting ?? {};
  // The kubelet holds itself back when many pods start at once, and tries again.
  if (PULL_FAILURES.includes(reason) && !message.includes('pull QPS exceeded')) {
    const fix = `${REBUILD}. If the image is there, let the nodes reach the registry, and give the namespace's default service account an imagePullSecret for it.`;
    return new LeaError(`${subject(pod)} cannot pull ${plainText(image)}${detail(message)}.`, fix);
  }
  if (!START_FAILURES.includes(reason)) return undefined;
  return new LeaError(`${subject(pod)} cannot start${detail(lastState?.terminated?.message ?? message)}.`, REBUILD);
}

function fixForEnd(gone: string): string {
  if (gone === 'ran out of memory') return 'Raise limits.memory.';
  return gone.startsWith('ended with') ? REBUILD : ASK_ADMINISTRATOR;
}

function subject({ metadata }: V1Pod): string {
  return `The ${metadata?.labels?.[LABELS.role]}'s pod`;
}

function detail(text: string | undefined): string {
  return text?.trim() ? ` (${quoted(text)})` : '';
}
