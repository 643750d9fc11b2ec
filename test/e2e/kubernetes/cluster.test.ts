import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { findCluster } from '../../../src/backends/kubernetes/address.ts';
import { Cluster, Unreachable } from '../../../src/backends/kubernetes/cluster.ts';
import { networkPolicies, probePod, sealSecret, volumeClaim } from '../../../src/backends/kubernetes/objects.ts';
import { listOwned, Pods } from '../../../src/backends/kubernetes/pods.ts';
import { BUSYBOX, type ClusterWorld, clusterWorld } from '../support/kubernetes.ts';
import { FULL, testEach } from '../support/tiers.ts';

const report = { note() {}, warn() {} };
const PLAN = {
  images: { agent: BUSYBOX, proxy: BUSYBOX },
  mounts: [],
  limits: { cpus: '75%', memory: '50%', pids: 100, required: [] },
  volumeSize: '1Gi',
  deadlineSeconds: 600,
};

function clusterOf(world: ClusterWorld, variables = {}) {
  const env = { ...world.env, ...variables };
  const host = { env, paths: { home: world.home }, report, writable: () => [world.workspace] };
  return new Cluster(findCluster({ context: null, namespace: null }, env, world.home, world.home), host);
}

const configOf = (world: ClusterWorld) => parse(readFileSync(world.kubeconfig, 'utf8'));
const tokenOf = (world: ClusterWorld) => configOf(world).users[0].user.token;

function logInBy(world: ClusterWorld, user: object) {
  const config = configOf(world);
  config.users[0].user = user;
  world.write(world.kubeconfig, stringify(config));
}

/** It gives what `$SOURCE` holds, and notes each call. */
const PLUGIN = `#!/bin/sh
echo "$1 $FROM_HOST $KUBERNETES_EXEC_INFO" >>"$SOURCE.calls"
printf '{"kind":"ExecCredential","status":{"token":"%s"}}' "$(cat "$SOURCE")"
`;

function pluginFor(world: ClusterWorld, command: string) {
  const source = world.write(join(world.home, 'token'), tokenOf(world));
  const env = [{ name: 'SOURCE', value: source }];
  logInBy(world, { exec: { apiVersion: 'client.authentication.k8s.io/v1', command, args: ['get'], env } });
  return { source, calls: () => readFileSync(`${source}.calls`, 'utf8').trim().split('\n') };
}

function idlePod(id: { owner: string; sandbox: string }) {
  const pod = probePod(id, PLAN);
  pod.spec.containers[0].command = undefined;
  return pod;
}

describe('a kubeconfig', () => {
  test('may be several files, with relative paths, a BOM, CRLF, a token file and a proxy', async () => {
    const world = await clusterWorld();
    const { clusters, contexts } = configOf(world);
    const { server, 'certificate-authority-data': authority } = clusters[0].cluster;
    const tunnels = [];
    const proxy = createServer().on('connect', ({ url }, near) => {
      tunnels.push(url);
      const far = connect(new URL(server).port, new URL(server).hostname, () => near.write('HTTP/1.1 200 OK\r\n\r\n'));
      for (const socket of [near, far]) socket.on('error', () => {});
      near.pipe(far).pipe(near);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());

    const windows = (value: object) => `\ufeff${stringify(value).replaceAll('\n', '\r\n')}`;
    const cluster = {
      server,
      'certificate-authority': 'ca.pem',
      'proxy-url': `http://127.0.0.1:${proxy.address().port}`,
    };
    world.write(join(world.home, 'a/ca.pem'), Buffer.from(authority, 'base64'));
    world.write(join(world.home, 'a/config'), windows({ clusters: [{ name: 'testbed', cluster }] }));
    world.write(join(world.home, 'b/token'), `${tokenOf(world)}\r\n`);
    const users = [{ name: contexts[0].context.user, user: { tokenFile: 'token' } }];
    world.write(join(world.home, 'b/config'), windows({ 'current-context': 'testbed', contexts, users, clusters }));

    const reached = clusterOf(world, { KUBECONFIG: `missing:a/config:${world.home}/b/config` });
    expect(await reached.list('Pod')).toEqual([]);
    expect(await reached.version()).toMatch(/^v1\.\d+/);
    expect(tunnels).toEqual([new URL(server).host]);
  });

  test("has its plugin run once, with the caller's variables, and never from where a sandbox writes", async () => {
    const world = await clusterWorld();
    const planted = world.write('bin/login', `#!/bin/sh\ntouch ${world.root}/planted\n`, 0o755);
    world.write(join(world.home, 'bin/login'), PLUGIN, 0o755);
    const { calls } = pluginFor(world, 'login');
    const cluster = clusterOf(world, { PATH: `${world.workspace}/bin:${world.home}/bin:/usr/bin`, FROM_HOST: 'yes' });
    expect(await Promise.all([cluster.mayI('create', 'pods/exec'), cluster.mayI('get', 'secrets')])).toEqual([
      true,
      false,
    ]);
    expect(calls()).toEqual([expect.stringMatching(/^get yes .*"interactive":false/)]);

    logInBy(world, { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: '../app/bin/login' } });
    await expect(clusterOf(world).version()).rejects.toThrow('which a sandbox can write');
    symlinkSync(world.write('config', readFileSync(world.kubeconfig)), join(world.home, 'linked'));
    await expect(clusterOf(world, { KUBECONFIG: 'linked' }).version()).rejects.toThrow(/linked leads into/);
    expect([existsSync(planted), existsSync(join(world.root, 'planted'))]).toEqual([true, false]);
  });
});

describe('a token that the cluster no longer takes', () => {
  test('is replaced from the kubeconfig or its plugin, and otherwise gives the cause and the fix', async () => {
    const world = await clusterWorld();
    const good = tokenOf(world);
    logInBy(world, { token: 'expired' });
    const cluster = clusterOf(world);
    await expect(cluster.list('Pod')).rejects.toMatchObject({
      message: expect.stringContaining('they have expired'),
      fix: expect.stringContaining('Log in again'),
    });
    logInBy(world, { token: good });
    expect(await cluster.list('Pod')).toEqual([]);

    const { source, calls } = pluginFor(world, world.write(join(world.home, 'login'), PLUGIN, 0o755));
    world.write(source, 'expired');
    const plugged = clusterOf(world);
    await expect(plugged.exec('none', 'none', ['true'])).rejects.toThrow('they have expired');
    expect(calls()).toHaveLength(2);
    world.write(source, good);
    expect(await Promise.all([plugged.list('Pod'), plugged.list('Event')])).toEqual([[], []]);
    expect(calls()).toHaveLength(3);
  });

  test('may have worked until now', FULL, async () => {
    const world = await clusterWorld();
    const cluster = clusterOf(world);
    await cluster.list('Pod');
    await world.revokeToken();
    await expect(cluster.list('Pod')).rejects.toThrow('they have expired');
    await world.renewToken();
    expect(await cluster.list('Pod')).toEqual([]);
  });
});

test('the Role reads no Secret, and a missing right is named', async () => {
  const world = await clusterWorld();
  await expect(clusterOf(world).list('Secret')).rejects.toMatchObject({
    message: `You may not list secrets in the namespace ${world.namespace}.`,
    fix: expect.stringContaining('examples/kubernetes/role.yaml'),
  });
});

test("another owner's objects, another sandbox's, and one that only has the name are never used or deleted", async () => {
  const world = await clusterWorld();
  const cluster = clusterOf(world);
  const mine = { owner: 'me', sandbox: 'one' };
  const objectsOf = (id) => [
    ...networkPolicies(id),
    volumeClaim(id, 'agent', PLAN),
    sealSecret(id, Buffer.from('key')),
    idlePod(id),
  ];
  const unlabelled = (object) => ({ ...object, metadata: { name: object.metadata.name } });
  const names = () => world.kubectl('get', 'pods,pvc,secrets,networkpolicies', '--output=name');
  await world.create(
    ...objectsOf({ ...mine, owner: 'you' }),
    ...objectsOf({ ...mine, sandbox: 'two' }),
    ...[volumeClaim(mine, 'agent', PLAN), idlePod(mine)].map(unlabelled),
  );
  const before = await names();

  const pods = new Pods(cluster, mine.owner, mine.sandbox, report);
  await expect(pods.start(PLAN, Buffer.from('key'))).rejects.toThrow(/PersistentVolumeClaim named lea-one-me-agent/);
  expect(await pods.reader('agent', PLAN)).toBeUndefined();
  expect((await listOwned(cluster, 'me')).map(({ id }) => id).sort()).toEqual(['one', 'two']);
  await pods.removeProbe();
  await pods.discard();
  expect(await names()).toBe(before);
});

test('a pod that the scheduler has overlooked, though its volume is ready, is replaced', FULL, async () => {
  const world = await clusterWorld();
  const cluster = clusterOf(world);
  const claim = await cluster.create(volumeClaim({ owner: 'me', sandbox: 'one' }, 'agent', PLAN));
  await world.kubectl('wait', '--for=jsonpath={.status.phase}=Bound', `pvc/${claim.metadata.name}`);
  const message = '0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.';
  const status = { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }] };
  const create = cluster.create.bind(cluster);
  let pods = 0;
  // The race cannot be brought about, so the first pod is kept from the scheduler, and left as the race leaves it.
  cluster.create = async (object) => {
    if (object.kind !== 'Pod') return create(object);
    const pod = structuredClone(object);
    pod.spec.containers[0].command = undefined;
    if (++pods > 1) return create(pod);
    const made = await create({ ...pod, spec: { ...pod.spec, schedulerName: 'absent' } });
    await world.kubectl('patch', `pod/${made.metadata.name}`, '--subresource=status', '-p', JSON.stringify({ status }));
    return made;
  };

  expect(await new Pods(cluster, 'me', 'one', report).reader('agent', PLAN)).toMatchObject({ container: 'reader' });
  expect(pods).toBe(2);
});

testEach(['cut', 'freeze'], ['cut'])(
  'exec carries bytes both ways, waits for its reader, and tells a failure from a lost connection (%s)',
  async (loss) => {
    const world = await clusterWorld({ relayed: true });
    const pod = idlePod({ owner: 'me', sandbox: 'one' });
    await world.create(pod);
    await world.kubectl('wait', '--for=condition=Ready', `pod/${pod.metadata.name}`, '--timeout=90s');
    const cluster = clusterOf(world);
    const exec = (script: string) => cluster.exec(pod.metadata.name, 'probe', ['sh', '-c', script]);

    const sent = randomBytes(8 << 20);
    const echo = await exec('cat');
    echo.end(sent);
    await expect.poll(() => echo.readableLength).toBeGreaterThan(0);
    const failing = await exec('echo out; echo why >&2; exit 3');
    const chunks = [];
    const [failure] = await once(
      failing.on('data', (chunk) => chunks.push(chunk)),
      'error',
    );
    expect([chunks.join(''), failure.message]).toEqual(['out\n', expect.stringMatching(/failed: why\.$/)]);
    expect(echo.readableLength).toBeLessThan(1 << 20);
    const sum = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');
    expect(sum(await buffer(echo))).toBe(sum(sent));
    await once(await exec('true'), 'close');
    await expect(cluster.exec('absent', 'probe', ['true'])).rejects.toMatchObject({ status: 404 });
    await cluster.create(sealSecret({ owner: 'me', sandbox: 'one' }, Buffer.from('key')), { dryRun: true });

    const idle = await exec('cat');
    world.link[loss]();
    await expect(text(idle)).rejects.toBeInstanceOf(Unreachable);
    await expect(cluster.version()).rejects.toBeInstanceOf(Unreachable);
  },
);
