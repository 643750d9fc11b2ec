import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { KUBE_PROGRAMS } from '../support/cluster.ts';
import { BUSYBOX, type ClusterWorld, clusterWorld } from '../support/kubernetes.ts';
import { PUBLIC_ADDRESS, WORKSTATION_ADDRESS } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';

const pod = (name: string, spec = {}, container = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, labels: { name } },
  spec: {
    terminationGracePeriodSeconds: 1,
    securityContext: { runAsNonRoot: true, fsGroup: 1000, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [
      {
        name,
        image: BUSYBOX,
        command: ['httpd', '-f', '-p', '8080'],
        securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
        ...container,
      },
    ],
    ...spec,
  },
});

const policy = (name: string, spec: object) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name },
  spec,
});

const ready = (world: ClusterWorld) => world.kubectl('wait', '--for=condition=Ready', 'pods', '--all', '--timeout=90s');

test('the enforcer blocks what no policy allows, lets through what one does, and can be switched off', async () => {
  const world = await clusterWorld();
  const named = (name: string) => ({ podSelector: { matchLabels: { name } } });
  await world.create(
    policy('client', { ...named('client'), policyTypes: ['Egress'], egress: [{ to: [{ podSelector: {} }] }] }),
    policy('closed', { ...named('closed'), policyTypes: ['Ingress'] }),
    ...['client', 'open', 'closed'].map((name) => pod(name)),
  );
  await ready(world);
  const addressOf = (name: string) => world.kubectl('get', `pod/${name}`, '--output=jsonpath={.status.podIP}');
  const targets = {
    open: `${await addressOf('open')} 8080`,
    closed: `${await addressOf('closed')} 8080`,
    node: `${WORKSTATION_ADDRESS} 5000`,
    service: '10.96.0.1 443',
    outside: `${PUBLIC_ADDRESS} 80`,
  };
  const tries = Object.entries(targets).map(([name, target]) => `(nc -w 2 ${target} -e true && echo ${name}) &`);
  const reached = async () => {
    const names = await world.kubectl('exec', 'client', '--', 'sh', '-c', `${tries.join(' ')} wait`);
    return names.split('\n').sort();
  };

  expect(await reached()).toEqual(['open']);
  await world.enforce(false);
  await expect.poll(reached).toEqual(Object.keys(targets).sort());
});

test('a pod under gVisor writes to a volume, which goes with its claim', FULL, async () => {
  const world = await clusterWorld();
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const volumes = [{ name: 'work', persistentVolumeClaim: { claimName: 'work' } }];
  await world.create(
    { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'work' }, spec },
    pod('writer', { runtimeClassName: 'gvisor', volumes }, { volumeMounts: [{ name: 'work', mountPath: '/work' }] }),
  );
  await ready(world);
  expect(await world.kubectl('exec', 'writer', '--', 'sh', '-c', 'touch /work/file && dmesg')).toContain('gVisor');
  const volume = await world.kubectl('get', 'pvc/work', '--output=jsonpath={.spec.volumeName}');
  const directory = await world.kubectl('get', `pv/${volume}`, '--output=jsonpath={.spec.local.path}');
  expect(existsSync(join(directory, 'file'))).toBe(true);

  await world.kubectl('delete', 'pod/writer', 'pvc/work');
  await expect.poll(() => existsSync(directory)).toBe(false);
});

test("a world's user has the Role alone, and can lose the link and the token", FULL, async () => {
  const world = await clusterWorld({ relayed: true });
  const get = (kind: string, seconds = 60) =>
    world.spawn([
      join(KUBE_PROGRAMS, 'kubectl'),
      'get',
      `--request-timeout=${seconds}s`,
      `--raw=/api/v1/namespaces/${world.namespace}/${kind}`,
    ]).done;
  expect((await get('pods')).stdout).toContain('PodList');
  expect((await get('secrets')).stderr).toContain('Forbidden');

  world.link.freeze();
  const held = get('pods');
  expect((await get('pods', 1)).stderr).toMatch(/Timeout|deadline/);
  world.link.restore();
  expect((await held).stdout).toContain('PodList');
  world.link.cut();
  expect((await get('pods', 2)).code).toBe(1);
  world.link.restore();

  await world.revokeToken();
  expect((await get('pods')).stderr).toContain('You must be logged in');
  await world.renewToken();
  expect((await get('pods')).stdout).toContain('PodList');
});
