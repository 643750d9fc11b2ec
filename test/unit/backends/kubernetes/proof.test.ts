import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { PassThrough } from 'node:stream';
import { afterEach, expect, test, vi } from 'vitest';
import { Prober } from '../../../../src/backends/kubernetes/prober.ts';
import { tryWalls } from '../../../../src/backends/kubernetes/proof.ts';
import { type Attempt, type Layout, planAttempts } from '../../../../src/backends/kubernetes/walls.ts';
import { clusterResolvers } from '../../../../src/policy/cluster-addresses.ts';
import { knock } from '../../../../src/sidecar/probe.ts';

// The pauses between rounds take no time.
vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));

const pod = (last: number) => ({
  addresses: [`10.1.0.${last}`, `fd01::${last}`],
  port: 40_000 + last,
  resolvers: [],
  apiServers: [],
});
const layout: Layout = {
  agent: { ...pod(1), apiServers: ['10.2.0.1'] },
  proxy: { ...pod(2), resolvers: ['10.2.0.10'] },
  probe: pod(3),
  proxyAddress: '10.1.0.2',
  node: '10.3.0.1',
};
const walls = (given: Layout) =>
  planAttempts(given).flatMap(({ kind, from, protocol, host, port }) =>
    kind === 'wall' ? `${from} ${protocol} ${host} ${port}` : [],
  );

/** The verdict, where `delay` says how long each answer takes at a given time. */
async function verdict(delay: (attempt: Attempt, now: number) => number | null): Promise<string> {
  vi.useFakeTimers({ toFake: ['Date'], now: 0 });
  const run = async (attempts: Attempt[], waitMs: number) => {
    const results = attempts.map((attempt) => {
      const ms = delay(attempt, Date.now());
      return { ...attempt, ms: ms !== null && ms <= waitMs ? ms : null };
    });
    vi.setSystemTime(Date.now() + 4000);
    return results;
  };
  return tryWalls(run, planAttempts(layout)).then(
    () => 'proved',
    (error) => error.message,
  );
}
const sound = ({ kind }: Attempt) => (kind === 'wall' ? null : 1);

afterEach(() => void vi.useRealTimers());

test('every wall is tried, in both families', () => {
  const services = [
    'agent tcp 10.2.0.10 53',
    'agent udp 10.2.0.10 53',
    'agent tcp 10.2.0.1 443',
    'agent tcp 10.3.0.1 10250',
  ];
  expect(walls({ ...layout, probe: undefined })).toEqual(services);
  expect(walls(layout)).toEqual([
    ...['tcp 10.1.0.3', 'udp 10.1.0.3', 'tcp fd01::3', 'udp fd01::3'].map((target) => `agent ${target} 8417`),
    ...services,
    ...['10.1.0.2 8415', 'fd01::2 40002', '10.1.0.1 40001', 'fd01::1 40001'].map((target) => `probe tcp ${target}`),
  ]);
});

test('sound walls are proved, even if the proxy or the enforcer is late', async () => {
  expect(await verdict(sound)).toBe('proved');
  expect(await verdict((attempt, now) => (attempt.to === 'proxy' && now < 20_000 ? null : sound(attempt)))).toBe(
    'proved',
  );
  expect(await verdict((attempt, now) => (now < 5000 ? 1 : sound(attempt)))).toBe('proved');
});

test('a refusal says what was reached, and the likely cause', async () => {
  const opening = (isOpen: (attempt: Attempt) => boolean) => verdict((one) => (isOpen(one) ? 1 : sound(one)));
  expect(await opening(() => true)).toMatch(
    /; and another pod reached the sandbox's proxy .*nothing in the cluster enforces/,
  );
  expect(await opening(({ to }) => to === 'node')).toMatch(/reached its node \(TCP 10.3.0.1:10250\)\. .*own node/);
  expect(await opening(({ host }) => host === 'fd01::3')).toMatch(/TCP \[fd01::3\]:8417, UDP .*only in part/);
});

test('a silence counts only beside its controls', async () => {
  expect(await verdict((one) => (one.to === 'probe' ? null : sound(one)))).toMatch(/proxy did not reach another pod/);
  expect(await verdict((one, now) => (one.to === 'proxy' && now > 0 ? null : sound(one)))).toMatch(
    /agent's pod did not reach the sandbox's proxy/,
  );
});

test('rounds that a busy node spoils are tried for longer than a breach is', async () => {
  const isBusy = (now: number) => now > 0 && now < 30_000;
  expect(await verdict((one, now) => (isBusy(now) ? null : sound(one)))).toBe('proved');
  expect(await verdict((one, now) => (isBusy(now) ? 1 : sound(one)))).toMatch(/lea runs nothing/);
});

test('one lost packet does not hide a breach', async () => {
  expect(await verdict((one, now) => (one.to === 'node' && now !== 8000 ? 1 : sound(one)))).toMatch(/reached its node/);
});

test('on a slow network, a slower answer through a wall is still heard', async () => {
  expect(await verdict(({ kind }) => (kind === 'wall' ? 600 : 90))).toMatch(/reached another pod/);
  expect(await verdict((one) => (one.to === 'api' ? (one.kind === 'wall' ? 600 : 150) : sound(one)))).toMatch(
    /reached the API server/,
  );
});

test("only a cluster's own resolvers are tried, and never a metadata service", () => {
  const servers = ['10.2.0.10', '169.254.169.254', 'fd20:ce::254', 'fd00:ec2::254', '168.63.129.16', '127.0.0.1'];
  const lines = servers.map((address) => `nameserver ${address}\n`).join('');
  expect(clusterResolvers(`search a.svc.b.c svc.b.c b.c\n${lines}`)).toEqual(['10.2.0.10']);
  expect(clusterResolvers(`search example.com\n${lines}`)).toEqual([]);
});

test('a knock tells an answer from a rejection and from silence', async () => {
  const host = '127.0.0.1';
  const [server, echo] = [
    createServer((socket) => socket.destroy()).listen(0, host),
    createSocket('udp4').bind(0, host),
  ];
  await Promise.all([once(server, 'listening'), once(echo, 'listening')]);
  const tcp = { protocol: 'tcp', host, port: (server.address() as AddressInfo).port } as const;
  const udp = { protocol: 'udp', host, port: echo.address().port } as const;
  echo.once('message', (message, { port }) => echo.send(message, port, host));
  expect([await knock(tcp, 9000), await knock(udp, 9000)]).toEqual([expect.any(Number), expect.any(Number)]);
  expect(await knock(udp, 10)).toBeNull();
  await Promise.all([once(server.close(), 'close'), once(echo.close(), 'close')]);
  expect([await knock(tcp, 9000), await knock(udp, 9000)]).toEqual([null, null]);
});

test.for<[string, (stream: PassThrough) => void]>([
  ['its stream ended', (stream) => stream.destroy()],
  ['lost', (stream) => stream.destroy(new Error('lost'))],
  ['EMFILE', (stream) => stream.write('{"failure":"EMFILE"}\n')],
  ['not of this version', (stream) => stream.write('{}\n')],
])('a pod that fails is no silence: %s', async ([words, fail]) => {
  const stream = new PassThrough();
  const answer = new Prober('one', stream).whereabouts();
  fail(stream);
  await expect(answer).rejects.toThrow(words);
});
