import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect, it, onTestFinished, vi } from 'vitest';
import { HostRenewals } from '../../../src/backends/kubernetes/renewals.ts';
import { readSeenAccounts } from '../../../src/protocol/accounts.ts';
import { newKey } from '../../../src/protocol/cipher.ts';
import { RENEWAL_ANSWER, RENEWAL_REQUEST } from '../../../src/protocol/host-renewal.ts';
import { sharedFiles } from '../../../src/protocol/layout.ts';
import { tryLease } from '../../../src/protocol/lease.ts';
import { UPSTREAM_PROXY, writePolicy } from '../../../src/protocol/policy.ts';
import { scratch } from '../support/files.ts';
import { proxyPolicy } from '../support/policy.ts';
import { AUTHORITIES, farSide, listen, startProxy } from '../support/proxy.ts';

const CLAUDE = 'https://platform.claude.com/v1/oauth/token';
const OPENAI = 'https://auth.openai.com/oauth/token';
const HOUR = 3600;
const grant = (token: string) => ({ grant_type: 'refresh_token', refresh_token: token, client_id: 'agent' });

/** Two proxies that share a directory, and a vendor that takes `refresh-N` once and gives `refresh-N+1` for it. */
async function arrange() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const vendor = { live: 0, rotates: true, extra: { expires_in: HOUR } as object, calls: [], delay: undefined };
  const respond = async (call, response) => {
    if (call.line.endsWith('/profile')) return response.end('{"account":{"uuid":"ann"}}');
    const token = /refresh-\d+/.exec(call.body)?.[0];
    vendor.calls.push({ ...call, token });
    if (token !== `refresh-${vendor.live}`) return response.writeHead(400).end('{"error":"invalid_grant"}');
    const next = vendor.rotates ? { refresh_token: `refresh-${++vendor.live}` } : {};
    const answer = { access_token: `access-${vendor.calls.length}`, ...next, ...vendor.extra };
    await vendor.delay;
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(JSON.stringify(answer)));
  };
  const state = scratch();
  const directory = join(state, 'renewals');
  mkdirSync(directory);
  const start = async (setting: object = { renewals: directory }) => {
    const policy = { presets: ['default', 'anthropic.com', 'claude.com'] };
    const proxy = await startProxy({ policy, upstream: farSide(respond).upstream, ...setting });
    const renew = async (token: string, url = CLAUDE) =>
      JSON.parse((await proxy.fetch(url, { body: JSON.stringify(grant(token)) })).text);
    return { ...proxy, renew };
  };
  /** A proxy on a cluster, and its monitor's part, which answers only when it is told to. */
  const startPod = async (name: string, { limits = {}, secrets = {} } = {}) => {
    const sandbox = join(state, 'sandboxes', name);
    const files = sharedFiles(sandbox);
    for (const path of [files.log, files.control, files.seal]) mkdirSync(path, { recursive: true });
    writeFileSync(files.sealKey, newKey());
    writeFileSync(files.roots, AUTHORITIES.far.certificate);
    writePolicy(files, { generation: 1, policy: proxyPolicy({ secrets }) });
    const port = await listen(farSide(respond).upstream);
    const lookup = (_name, _options, done) => done(null, [{ address: '127.0.0.1', family: 4 }]);
    const monitor = new HostRenewals(sandbox, { port, lookup });
    const proxy = await start({ pod: files, limits });
    const served = async (token: string) => {
      const answer = proxy.renew(token);
      await vi.waitUntil(() => existsSync(files.renewalRequest), { timeout: 10_000 });
      await monitor.serve();
      return answer;
    };
    return { ...proxy, files, monitor, served };
  };
  return {
    vendor,
    startPod,
    directory,
    one: await start(),
    other: await start(),
    spent: () => vendor.calls.map(({ token }) => token),
    files: () => readdirSync(directory).map((name) => join(directory, name)),
    pass: (seconds: number) => vi.setSystemTime(Date.now() + seconds * 1000),
  };
}

it("gives a second copy of a login the first one's answer, aged, and notes its account", async () => {
  const { one, other, spent, pass } = await arrange();
  const first = await one.renew('refresh-0');
  expect(first).toEqual({ access_token: 'access-1', refresh_token: 'refresh-1', expires_in: HOUR });
  pass(100);
  expect(await other.renew('refresh-0')).toEqual({ ...first, expires_in: HOUR - 100 });
  expect(spent()).toEqual(['refresh-0']);
  expect(readSeenAccounts(other.log)).toMatchObject([{ id: 'ann' }]);
  expect(other.verdicts.at(-1)).toMatchObject({ allowed: true, method: 'POST' });
});

it.each([
  ['is about to lapse', { expires_in: HOUR }, HOUR - 500],
  ['has no stated life, and is some minutes old', {}, 400],
  ['came later than the clock now says', { expires_in: HOUR }, -5],
])("spends the newest token in the client's place if the answer %s", async (_name, extra, seconds) => {
  const { vendor, one, other, spent, pass } = await arrange();
  vendor.extra = extra;
  await one.renew('refresh-0');
  expect((await other.renew('refresh-0')).refresh_token).toBe('refresh-1');
  pass(seconds);
  expect((await other.renew('refresh-0')).refresh_token).toBe('refresh-2');
  expect((await one.renew('refresh-1')).refresh_token).toBe('refresh-2');
  expect(spent()).toEqual(['refresh-0', 'refresh-1']);
});

it('renews for the holder of the newest token, and serves every older copy after that', async () => {
  const { one, other, spent, pass } = await arrange();
  for (const at of [0, 1, 2]) {
    expect((await one.renew(`refresh-${at}`)).refresh_token).toBe(`refresh-${at + 1}`);
    pass(1);
  }
  for (const at of [0, 1, 2]) expect((await other.renew(`refresh-${at}`)).refresh_token).toBe('refresh-3');
  expect(spent()).toHaveLength(3);
});

it('names the live token where the vendor names none', async () => {
  const { vendor, one, other, pass } = await arrange();
  await one.renew('refresh-0');
  pass(HOUR);
  vendor.rotates = false;
  expect(await other.renew('refresh-0')).toMatchObject({ access_token: 'access-2', refresh_token: 'refresh-1' });
});

it.each([true, false])('makes one call for renewals at once, where tokens rotate: %s', async (rotates) => {
  const { vendor, one, other, spent } = await arrange();
  Object.assign(vendor, { rotates, delay: sleep(300) });
  const answers = await Promise.all([one, other, one, other].map((proxy) => proxy.renew('refresh-0')));
  expect(answers.map((answer) => answer.access_token)).toEqual(Array(4).fill('access-1'));
  expect(spent()).toEqual(['refresh-0']);
});

it('keeps the answer for a client that has hung up', async () => {
  const { vendor, one, other, spent } = await arrange();
  const gate = new EventTarget();
  vendor.delay = once(gate, 'open');
  const leaving = new AbortController();
  const gone = one.fetch(CLAUDE, { body: JSON.stringify(grant('refresh-0')), signal: leaving.signal }).catch(() => {});
  await vi.waitUntil(() => spent().length > 0);
  leaving.abort();
  await gone;
  await sleep(100);
  gate.dispatchEvent(new Event('open'));
  expect((await other.renew('refresh-0')).refresh_token).toBe('refresh-1');
});

it.each([
  ['JSON', JSON.stringify({ ...grant('refresh-0'), scope: 'none' }), JSON.stringify(grant('refresh-0'))],
  [
    'a form',
    `refresh_token=refresh-666&scope=none&${new URLSearchParams(grant('refresh-0'))}`,
    String(new URLSearchParams(grant('refresh-0'))),
  ],
])('lets nothing in %s shape the answer that others get', async (_name, body, sent) => {
  const { vendor, one } = await arrange();
  await one.fetch(`${OPENAI}?scope=none`, { body, headers: { dpop: 'mine', 'user-agent': 'agent/1' } });
  const [call] = vendor.calls;
  expect(call).toMatchObject({ line: 'POST auth.openai.com/oauth/token', body: sent });
  expect([call.headers.dpop, call.headers['user-agent']]).toEqual([undefined, 'agent/1']);
});

it("keeps no refusal, no answer to a revocation, and each vendor's logins apart", async () => {
  const { vendor, one, other, files } = await arrange();
  expect(await one.renew('refresh-7')).toEqual({ error: 'invalid_grant' });
  await one.renew('refresh-0', `${CLAUDE}/revoke`);
  expect(files()).toEqual([]);
  vendor.live = 0;
  await one.renew('refresh-0', OPENAI);
  expect(await other.renew('refresh-0')).toEqual({ error: 'invalid_grant' });
});

it('stores no token that can be read, and forgets after a year', async () => {
  const { one, files, pass } = await arrange();
  await one.renew('refresh-0');
  const before = files();
  for (const path of before) {
    const { version, sealed } = JSON.parse(readFileSync(path, 'utf8'));
    expect([version, `${path} ${Buffer.from(sealed, 'base64')}`]).toEqual([1, expect.not.stringMatching(/(ss|sh)-\d/)]);
  }
  const old = Date.now() / 1000 - 366 * 24 * HOUR;
  for (const path of before) utimesSync(path, old, old);
  pass(1);
  await one.renew('refresh-1');
  expect([before.length, files().filter((path) => before.includes(path)).length]).toEqual([2, 1]);
});

it.each([
  ['damaged', (path: string) => writeFileSync(path, '{"version":1,"sealed":"AAAA"}')],
  ['unreadable', (path: string) => [rmSync(path), mkdirSync(path)]],
  ['gone with their directory', (path: string) => rmSync(join(path, '..'), { recursive: true, force: true })],
])('renews as if alone when the files are %s', async (_name, damage) => {
  const { one, files, pass } = await arrange();
  await one.renew('refresh-0');
  files().forEach(damage);
  for (const at of [1, 2]) {
    pass(1);
    expect((await one.renew(`refresh-${at}`)).refresh_token).toBe(`refresh-${at + 1}`);
  }
});

it('does not lead a live token to an answer that could not be replaced', async () => {
  const { vendor, one, files, pass } = await arrange();
  await one.renew('refresh-0');
  // No draft can be written beside them.
  for (const path of files()) mkdirSync(`${path}.${process.pid}.tmp`);
  for (const at of [1, 2]) {
    pass(HOUR);
    await one.renew(`refresh-${at}`);
  }
  expect(vendor.live).toBe(3);
});

it('links a token that a killed proxy had not linked, before it hands that out', async () => {
  const { one, other, files, spent, pass } = await arrange();
  await one.renew('refresh-0');
  const [link] = files().sort((a, b) => readFileSync(a).length - readFileSync(b).length);
  rmSync(link);
  await other.renew('refresh-0');
  pass(HOUR);
  await other.renew('refresh-1');
  expect((await one.renew('refresh-0')).refresh_token).toBe('refresh-2');
  expect(spent()).toEqual(['refresh-0', 'refresh-1']);
});

it.each([
  ['a list', JSON.stringify({ ...grant('refresh-0'), grant_type: ['refresh_token'] })],
  ['a second grant', `${new URLSearchParams(grant('refresh-0'))}&grant_type=authorization_code`],
])('spends no token behind the back of the other copies, by %s', async (_name, body) => {
  const { one, spent } = await arrange();
  expect([(await one.fetch(CLAUDE, { body })).status, spent()]).toEqual([400, []]);
});

it('makes one call for two tasks on a cluster and a sandbox here, and keeps no token afterwards', async () => {
  const { one, startPod, spent } = await arrange();
  const pods = [await startPod('a'), await startPod('b')];
  const answers = await Promise.all([...pods.map((pod) => pod.served('refresh-0')), one.renew('refresh-0')]);
  expect(answers.map((answer) => answer.refresh_token)).toEqual(Array(3).fill('refresh-1'));
  expect(spent()).toEqual(['refresh-0']);
  const [{ monitor, files }] = pods;
  await monitor.serve();
  expect([files.renewalRequest, files.renewalAnswer].filter(existsSync)).toEqual([]);
});

it('spends nothing on a cluster while the monitor is away, and says why', async () => {
  const { startPod, spent } = await arrange();
  const pod = await startPod('a', { limits: { renewalMs: 0 } });
  expect(await pod.fetch(CLAUDE, { body: JSON.stringify(grant('refresh-0')) })).toMatchObject({
    status: 503,
    text: expect.stringContaining('through your machine, which does not answer'),
  });
  expect([spent(), pod.verdicts.at(-1).code]).toEqual([[], 'no-monitor']);
});

it('loses no token when the answer never reaches the cluster', async () => {
  const { one, startPod, spent, pass } = await arrange();
  const pod = await startPod('a');
  const asked = { id: 'lost', host: 'platform.claude.com', path: '/v1/oauth/token', headers: {} };
  RENEWAL_REQUEST.write(pod.files, { ...asked, body: JSON.stringify(grant('refresh-0')) });
  await pod.monitor.serve();
  rmSync(pod.files.renewalRequest);
  pass(HOUR);
  expect((await one.renew('refresh-0')).refresh_token).toBe('refresh-2');
  expect((await pod.served('refresh-0')).refresh_token).toBe('refresh-2');
  expect(spent()).toEqual(['refresh-0', 'refresh-1']);
});

it("renews for a cluster through the company's proxy, and passes a refusal on", async () => {
  const { startPod } = await arrange();
  const tunnels = [];
  const company = createServer().on('connect', ({ url }, socket) => {
    const [host, port] = url.split(':');
    tunnels.push(host);
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(Number(port), '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  const pod = await startPod('a', { secrets: { [UPSTREAM_PROXY]: `http://127.0.0.1:${await listen(company)}` } });
  expect(await pod.served('refresh-7')).toEqual({ error: 'invalid_grant' });
  expect(tunnels).toEqual(['platform.claude.com']);
});

it.each([
  ['other.example', '/v1/oauth/token'],
  ['platform.claude.com', '/v1/oauth/token/revoke'],
])('has the monitor send nothing to %s%s', async (host, path) => {
  const { startPod, spent } = await arrange();
  const { files, monitor } = await startPod('a');
  RENEWAL_REQUEST.write(files, { id: '1', host, path, headers: {}, body: JSON.stringify(grant('refresh-0')) });
  await monitor.serve();
  expect([RENEWAL_ANSWER.read(files).status, spent()]).toEqual([400, []]);
});

it('holds a lease for as long as its holder lives, and no longer', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const path = join(scratch(), 'login');
  tryLease(path);
  vi.advanceTimersByTime(60_000);
  expect(tryLease(path)).toBeUndefined();
  const killedAt = Date.now();
  vi.clearAllTimers();
  vi.setSystemTime(killedAt + 11_000);
  const release = tryLease(path);
  expect(tryLease(path)).toBeUndefined();
  release();
  expect(tryLease(path)).toBeDefined();
});
