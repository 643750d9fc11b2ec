import { expect, test } from 'vitest';
import { failureOf, judgeDelay, whyGone } from '../../../../src/backends/kubernetes/pod-status.ts';
import { causeAndFix } from '../../../../src/errors.ts';

const podWith = (status: object, { restartPolicy = 'Never', ...metadata } = {}) => ({
  metadata: { labels: { 'dev.lea.role': 'agent' }, ...metadata },
  spec: { restartPolicy },
  status: { phase: 'Running', ...status },
});
const inState = (state: object) => ({ containerStatuses: [{ image: 'image', state }] });
const OUT_OF_MEMORY = inState({ terminated: { reason: 'OOMKilled', exitCode: 137 } });
const DRAINED = { conditions: [{ type: 'DisruptionTarget', status: 'True', message: 'Eviction API: evicting' }] };

test.each([
  [podWith(inState({ running: {} })), undefined],
  [podWith({ phase: 'Failed', reason: 'Evicted', message: 'Low on disk.' }), 'was evicted (Low on disk)'],
  [podWith(DRAINED, { deletionTimestamp: 'now' }), 'was evicted (Eviction API: evicting)'],
  [podWith({}, { deletionTimestamp: 'now' }), 'was deleted'],
  [podWith(OUT_OF_MEMORY), 'ran out of memory'],
  [podWith(OUT_OF_MEMORY, { restartPolicy: 'OnFailure' }), undefined],
  [podWith(inState({ terminated: { exitCode: 2, message: '\x1b[2J' } })), 'ended with 2 (\\u{1b}[2J)'],
  [podWith({ phase: 'Succeeded' }, { restartPolicy: 'OnFailure' }), 'has ended'],
])('what has become of a pod is put in words (%#)', (pod, expected) => {
  expect(whyGone(pod)).toBe(expected);
});

test('an image that cannot be pulled fails at once, unless the kubelet is only holding back', () => {
  const pulling = (message: string) => failureOf(podWith(inState({ waiting: { reason: 'ErrImagePull', message } })));
  expect(causeAndFix(pulling('not found'))).toMatch(/cannot pull image \(not found\).*lea build --backend kubernetes/);
  expect(pulling('pull QPS exceeded')).toBeUndefined();
});

const unschedulable = (message: string) => ({ conditions: [{ type: 'PodScheduled', status: 'False', message }] });
const FULL = unschedulable('Insufficient cpu');
const UNBOUND = unschedulable('pod has unbound immediate PersistentVolumeClaims');
const NO_CLASS = { reason: 'ProvisioningFailed', message: 'storageclass.storage.k8s.io "x" not found' };

test.each([
  [FULL, [], 6, /^$/],
  [FULL, [], 20, /no node can take it \(Insufficient cpu\)/],
  [FULL, [{ reason: 'TriggeredScaleUp' }], 580, /^the cluster to make room$/],
  [FULL, [{ reason: 'TriggeredScaleUp' }], 600, /no node can take it/],
  [UNBOUND, [], 60, /^$/],
  [UNBOUND, [NO_CLASS], 6, /cannot get its volume.*kubernetes.storageClass/],
  [{}, [{ reason: 'Pulling' }], 580, /^the node to pull the image$/],
  [{}, [{ type: 'Warning', message: 'no runtime for "x" is configured' }], 6, /cannot start.*RuntimeClass/],
  [{}, [{ type: 'Warning', message: 'Multi-Attach error' }], 180, /not started in 3 minutes \(Multi-Attach error\)/],
])('a late pod is waited for only while it may yet run (%#)', (status, events, seconds, expected) => {
  const verdict = judgeDelay(podWith({ phase: 'Pending', ...status }), events, seconds * 1000);
  expect(causeAndFix(verdict ?? '')).toMatch(expected);
});
