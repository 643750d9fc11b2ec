import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { ADMIN_TOKEN, CLUSTER_NAME, DEVELOPER_TOKEN, KUBE_PROGRAMS, startCluster } from './support/cluster.ts';
import { PRIVATE_ADDRESS } from './support/testbed.ts';
import { FULL, testEach } from './support/tiers.ts';
import { BACKENDS, World } from './support/world.ts';

const HOUR = 3_600_000;
let cluster: Awaited<ReturnType<typeof startCluster>>;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.kubectl('create', 'namespace', 'shop');
  await cluster.kubectl('create', 'configmap', 'prices', '--namespace=shop');
});
afterAll(() => cluster?.stop());

/** A user whose kubeconfig has a context for each way of giving a server, and whose sandbox has kubectl. */
async function kubeUser(backend: string, { port, authority } = cluster, token = ADMIN_TOKEN) {
  // As kind does, this brings the API server to the host's loopback.
  const relay = createServer((client) => {
    const server = connect(port, PRIVATE_ADDRESS).on('error', () => client.destroy());
    client
      .on('error', () => server.destroy())
      .pipe(server)
      .pipe(client);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void relay.close());
  const servers = Object.entries({
    named: `https://${CLUSTER_NAME}:${port}`,
    address: `https://${PRIVATE_ADDRESS}:${port}`,
    loopback: `https://127.0.0.1:${relay.address().port}`,
  });
  const world = new World({ backend, config: { workspace: { mounts: [KUBE_PROGRAMS] } } });
  world.env.PATH = `${KUBE_PROGRAMS}:${world.env.PATH}`;
  world.write(join(world.home, '.kube/ca.crt'), authority);
  const config = {
    'current-context': 'named',
    clusters: servers.map(([name, server]) => ({ name, cluster: { server, 'certificate-authority': 'ca.crt' } })),
    contexts: servers.map(([name]) => ({ name, context: { cluster: name, user: 'me' } })),
    users: [{ name: 'me', user: { token } }],
  };
  world.write(join(world.home, '.kube/config'), JSON.stringify(config));
  const refresh = (...flags: string[]) => world.lea(['kube', 'refresh', ...flags]);
  const inside = async (script: string) =>
    (await world.inside(`exec 2>&1; PATH=${KUBE_PROGRAMS}:$PATH; ${script}`)).stdout;
  return { world, refresh, inside };
}

const READ = 'kubectl get configmap/prices --namespace=shop --output=name';

testEach(BACKENDS, ['bubblewrap'])(
  'on %s, kubectl in a running sandbox can view a cluster and no more',
  async (backend) => {
    const { world, refresh, inside } = await kubeUser(backend);
    await world.occupy();

    const first = await refresh('--json');
    expect(first.code, first.stderr).toBe(0);
    expect(Date.parse(JSON.parse(first.stdout).expires) - Date.now()).toBeCloseTo(8 * HOUR, -6);
    const [file, ...answers] = (
      await inside(`for step in 'cat ~/.kube/lea/config' '${READ}' 'kubectl delete configmap/prices --namespace=shop' \\
      'kubectl get secrets' 'echo >>~/.kube/lea/config'; do eval "$step"; echo ===; done`)
    ).split('===\n');
    expect(answers).toEqual([
      'configmap/prices\n',
      expect.stringContaining('(Forbidden)'),
      expect.stringContaining('(Forbidden)'),
      expect.stringContaining('Read-only file system'),
      '',
    ]);
    expect(file).not.toContain(ADMIN_TOKEN);
    const log = (await world.lea(['audit', '--json'])).stdout;
    expect(log).toContain('as lea-system/lea-cluster-viewer until');
    expect(log + first.stdout + first.stderr).not.toContain(parse(file).users[0].user.token);

    // The way to the last server closes, and so does every other namespace.
    const narrowed = await refresh('--context=loopback', '--namespace=shop');
    expect(narrowed.stdout, narrowed.stderr).toContain('can view the namespace shop of loopback, as shop/lea-viewer');
    const seen = await inside(
      `${READ}; kubectl get pods --namespace=default; curl -sSk https://${CLUSTER_NAME}:${cluster.port}`,
    );
    expect(seen).toMatch(/^configmap\/prices\n.*\(Forbidden\).*\ncurl: .*403/);

    const again = await refresh('--context=address', '--json');
    expect(JSON.parse(again.stdout).created).toEqual([]);
    expect(await inside(READ)).toBe('configmap/prices\n');

    await world.lea(['rm']);
    expect(await inside('ls -A ~/.kube/lea; echo "[$KUBECONFIG]"')).toBe('[]\n');
  },
);

it('refuses an account that can read secrets in some other namespace', async () => {
  const { world, refresh } = await kubeUser('bubblewrap');
  await cluster.kubectl('create', 'serviceaccount', 'nosy');
  await cluster.kubectl('create', 'role', 'peek', '--namespace=shop', '--verb=get', '--resource=secrets');
  await cluster.kubectl(
    'create',
    'rolebinding',
    'peek',
    '--namespace=shop',
    '--role=peek',
    '--serviceaccount=default:nosy',
  );

  expect(await refresh('--service-account=nosy')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(
      'default/nosy can do more than view, so no sandbox gets its token: get secrets in shop.',
    ),
  });
  expect((await world.onHost('grep -rl token: "$LEA_HOME"')).stdout).toBe('');
  expect(existsSync(join(world.state, 'egress.json'))).toBe(false);
});

it('serves a developer with few rights, for as long as the cluster grants, until revoked', FULL, async () => {
  const strict = await startCluster(['--service-account-max-token-expiration=1h']);
  onTestFinished(strict.stop);
  for (const line of [
    'serviceaccount reader',
    'rolebinding reader --clusterrole=view --serviceaccount=default:reader',
    'role mint --verb=create --resource=serviceaccounts/token',
    'rolebinding mint --role=mint --user=developer',
  ]) {
    await strict.kubectl('create', ...line.split(' '));
  }
  const { world, refresh, inside } = await kubeUser('bubblewrap', strict, DEVELOPER_TOKEN);
  expect(await refresh()).toMatchObject({ code: 1, stderr: expect.stringMatching(/Forbidden.*--service-account/s) });

  const { stdout, stderr } = await refresh('--service-account=reader');
  expect(stdout, stderr).toContain('expires in 1 h');
  expect(stderr).toContain('checked only in default');
  const [{ expires }] = JSON.parse(readFileSync(join(world.state, 'egress.json'), 'utf8')).extras;
  expect(expires - Date.now()).toBeCloseTo(HOUR, -6);
  expect((await world.lea(['doctor'])).stdout).toMatch(/kube\/config, a view-only Kubernetes token/);
  expect(await inside('kubectl get serviceaccounts --output=name')).toBe('serviceaccount/reader\n');

  await strict.kubectl('delete', 'serviceaccount/reader');
  await expect
    .poll(() => inside('kubectl get pods'), { timeout: 40_000, interval: 2000 })
    .toMatch(/Unauthorized|logged in/);
});

it("asks in a terminal, works with Debian's kubectl, and is undone as the manual says", FULL, async () => {
  const { world, refresh } = await kubeUser('docker');
  world.configure({ image: { packages: ['kubectl'] } });
  const kinds = 'serviceaccounts,rolebindings,clusterrolebindings';
  const own = [kinds, '-A', '-l', 'app.kubernetes.io/managed-by=lea'];
  await cluster.kubectl('delete', ...own);
  const answer = (input: string) =>
    world.spawn(['script', '-qec', `${world.program} kube refresh`, '/dev/null'], { input }).done;

  expect(await answer('n\n')).toMatchObject({ code: 1, stdout: expect.stringContaining('Nothing was created') });
  expect(await cluster.kubectl('get', ...own)).toBe('');
  expect((await answer('y\n')).code).toBe(0);
  expect((await world.inside(READ)).stdout).toBe('configmap/prices\n');

  await world.lea(['egress', 'deny', '--here', `${CLUSTER_NAME}:${cluster.port}`]);
  expect((await world.inside(READ)).code).toBe(1);
  expect((await refresh()).stderr).toBe('');
  await cluster.kubectl('delete', ...own);
  await expect
    .poll(async () => (await world.inside(READ)).stderr, { timeout: 40_000, interval: 2000 })
    .toMatch(/Unauthorized|logged in/);
});
