import { expect, test } from 'vitest';
import { type ClusterWorld, clusterWorld, REGISTRY } from '../support/kubernetes.ts';
import { FULL } from '../support/tiers.ts';

/** Each finding as one line, by its code. Every examination must leave the namespace as it was. */
async function examine(world: ClusterWorld): Promise<Record<string, string>> {
  const objects = () => world.kubectl('get', 'pods,pvc,secrets,networkpolicies', '--output=name');
  const before = await objects();
  const { stdout, stderr } = await world.lea(['doctor', '--json']);
  expect(stdout, stderr).not.toBe('');
  expect(await objects()).toBe(before);
  return Object.fromEntries(JSON.parse(stdout).map(({ code, status, cause }) => [code, `${status}: ${cause}`]));
}

test('names what stands in the way of a task, and nothing of this host', async () => {
  const world = await clusterWorld({ config: { runtime: 'missing', kubernetes: { registry: null } } });
  await world.create({
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name: 'let-all-out' },
    spec: { podSelector: {}, egress: [{}] },
  });
  const findings = await examine(world);
  expect(findings).toMatchObject({
    'cluster.version': expect.stringMatching(/^ok: .*Kubernetes v1\./),
    'cluster.rights': expect.stringMatching(/^ok/),
    'cluster.admission': expect.stringMatching(/^fail: .*RuntimeClass "missing"/),
    'cluster.policies': expect.stringMatching(/^fail: .*let-all-out allows traffic out/),
    'cluster.enforcement': expect.stringMatching(/^warn: .*not tried/),
  });
  expect(Object.values(findings)).toContainEqual(expect.stringMatching(/^fail: kubernetes.registry is not set/));
  expect(Object.keys(findings).filter((code) => code.startsWith('host.'))).toEqual([]);

  await world.kubectl('patch', 'role/lea', '--type=json', '--patch=[{"op":"remove","path":"/rules/0/verbs/0"}]');
  expect((await examine(world))['cluster.rights']).toMatch(
    /^fail: .*pods \(create\), persistentvolumeclaims \(create\)\.$/,
  );
  expect((await world.lea(['doctor', '--prove'])).stderr).toContain('does not apply to a cluster');
});

test('says that enforcement was not tried where the images are missing', FULL, async () => {
  const world = await clusterWorld({ config: { kubernetes: { registry: `${REGISTRY}/empty` } } });
  expect((await examine(world))['cluster.enforcement']).toMatch(/^warn: .*not tried: the images are not there/);
});

test(
  'tells a namespace that enforces NetworkPolicy from one that does not',
  FULL,
  async () => {
    const world = await clusterWorld();
    const built = await world.lea(['build']);
    expect(built.code, built.stderr).toBe(0);
    expect((await examine(world))['cluster.enforcement']).toMatch(/^ok/);
    await world.enforce(false);
    expect((await examine(world))['cluster.enforcement']).toMatch(
      /^fail: .*another pod .*DNS .*API server .*its node .*another pod reached .*nothing in the cluster enforces/,
    );
  },
  600_000,
);

test('leaves nothing behind when its trial is interrupted', FULL, async () => {
  const world = await clusterWorld({ config: { kubernetes: { storageClass: 'missing' } } });
  const objects = () => world.kubectl('get', 'pods,pvc,secrets,networkpolicies', '--output=name');
  const doctor = world.start(['doctor']);
  await expect.poll(objects).toContain('pod/');
  doctor.child.kill('SIGINT');
  expect((await doctor.done).stdout).toContain('it was interrupted');
  expect(await objects()).toBe('');
});
