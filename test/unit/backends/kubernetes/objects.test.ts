import { execFileSync } from 'node:child_process';
import { lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mountPointsCommand } from '../../../../src/backends/kubernetes/mount-points.ts';
import {
  agentPod,
  labelsOf,
  networkPolicies,
  probePod,
  proxyPod,
  readerPod,
} from '../../../../src/backends/kubernetes/objects.ts';
import { agentResources, checkLimits } from '../../../../src/backends/kubernetes/resources.ts';
import { complaint } from '../../support/errors.ts';
import { scratch } from '../../support/files.ts';

const ID = { owner: 'me', sandbox: 'app-one' };
const mount = (subPath: string, target: string, isFile = false) => ({ subPath, target, isFile, writable: !isFile });
const limits = { cpus: '75%', memory: '50%', pids: 100, required: [] };
const PLAN = {
  images: { agent: 'agent@sha256:0', proxy: 'proxy:1' },
  mounts: [mount('work', '/app'), mount('git/0', '/app/-a $b/.git'), mount('masks/empty', '/app/sub/.env', true)],
  limits,
  runtimeClass: 'gvisor',
  volumeSize: '1Gi',
  deadlineSeconds: 60,
};
const PODS = [agentPod(ID, PLAN), proxyPod(ID, PLAN), probePod(ID, PLAN), readerPod(ID, 'agent', PLAN)];
const CONTAINERS = PODS.flatMap(({ spec }) => spec.containers);
const containersThat = (has) => CONTAINERS.filter(has).map(({ name }) => name);

test('no pod has a token or a writable root, and only the proxy has DNS and the Secret', () => {
  for (const { spec } of PODS)
    expect(spec).toMatchObject({ automountServiceAccountToken: false, enableServiceLinks: false });
  expect(containersThat((one) => !one.securityContext.readOnlyRootFilesystem)).toEqual([]);
  expect(PODS.map(({ spec }) => spec.dnsPolicy)).toEqual(['None', 'ClusterFirst', 'None', 'None']);
  expect(PODS.map(({ spec }) => spec.volumes?.some(({ secret }) => secret) ?? false)).toEqual([
    false,
    true,
    false,
    false,
  ]);
  const isBlanked = ({ env }) => env.some(({ name, value }) => name === 'KUBERNETES_SERVICE_HOST' && value === '');
  expect(containersThat(isBlanked)).toEqual(['agent', 'proxy', 'reader']);
  expect(containersThat((one) => one.imagePullPolicy === 'IfNotPresent')).toEqual(['sidecar', 'agent']);
});

test("the agent's container sees only its parts of the volume, and none of the sidecar's scratch space", () => {
  const { volumeMounts } = PODS[0].spec.containers[1];
  const shared = volumeMounts.filter(({ name }) => name === 'volume' || name === 'scratch');
  expect(shared.map(({ subPath, readOnly }) => [subPath, readOnly])).toEqual([
    ['work', false],
    ['git/0', false],
    ['masks/empty', true],
  ]);
  expect(PODS[0].spec.runtimeClassName).toBe('gvisor');
});

test('the agent may only call its own proxy, which nobody else may', () => {
  const peer = (role) => ({ podSelector: { matchLabels: labelsOf(ID, role) } });
  const policyTypes = ['Ingress', 'Egress'];
  const [agent, proxy, , reader] = networkPolicies(ID).map(({ spec }) => spec);
  expect(agent).toEqual({
    ...peer('agent'),
    policyTypes,
    egress: [{ to: [peer('proxy')], ports: [{ protocol: 'TCP' }] }],
  });
  expect(proxy).toEqual({ ...peer('proxy'), policyTypes, ingress: [{ from: [peer('agent')] }], egress: [{}] });
  expect(reader).toEqual({ ...peer('reader'), policyTypes });
  for (const [index, { spec }] of networkPolicies(ID).entries()) {
    expect(PODS[index].metadata.labels).toMatchObject(spec.podSelector.matchLabels);
  }
});

test("the user's limits become resources, and those that a pod cannot have are refused", () => {
  expect(agentResources(limits).limits).toEqual({ cpu: '2000m', memory: '4096Mi' });
  expect(agentResources({ ...limits, cpus: 0.01, memory: '1.5 GB', required: ['cpus', 'memory'] })).toEqual({
    requests: { cpu: '10m', memory: '128Mi' },
    limits: { cpu: '10m', memory: '1536Mi' },
  });
  expect(complaint(() => checkLimits({ ...limits, required: ['memory'] }))).toMatch(/limits.memory is 50%.*like 4g/);
  expect(complaint(() => checkLimits({ ...limits, required: ['pids'] }))).toContain('cannot set limits.pids');
});

function makeMountPoints(volume: string) {
  const [perl, ...args] = mountPointsCommand(volume, PLAN.mounts);
  execFileSync(perl, args);
}

test('what is mounted, and what it is mounted on, is made in the volume', () => {
  const volume = scratch();
  makeMountPoints(volume);
  const isFile = (path: string) => lstatSync(join(volume, path)).isFile();
  expect(['git/0', 'work/-a $b/.git', 'masks/empty', 'work/sub/.env'].map(isFile)).toEqual([false, false, true, true]);
});

test('links that a run has left are not followed, and its files are kept', () => {
  const volume = scratch({ 'private/': '', git: '-> private', 'work/sub': '-> ../private', 'masks/empty': 'kept' });
  makeMountPoints(volume);
  expect(readdirSync(join(volume, 'private'))).toEqual([]);
  expect(['git', 'work/sub'].map((path) => lstatSync(join(volume, path)).isSymbolicLink())).toEqual([false, true]);
  expect(lstatSync(join(volume, 'masks/empty')).size).toBe(4);
});
