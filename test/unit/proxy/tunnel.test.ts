import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { expect, it, onTestFinished, vi } from 'vitest';
import { closed, head, PUBLIC_ADDRESS, startProxy } from '../support/proxy.ts';
import { helloFor } from '../support/tls.ts';

const policy = { allow: ['example.test'] };
const CONNECT = head('CONNECT', 'Example.Test.:443');
const echo = () => createServer({ allowHalfOpen: true }, (socket) => socket.on('error', () => {}).pipe(socket));

it('carries bytes exactly, from those sent with the request to those after a half-close', async () => {
  const upstream = createServer({ allowHalfOpen: true }, (socket) => {
    const chunks: Buffer[] = [];
    socket.on('data', (chunk) => chunks.push(chunk)).on('end', () => socket.end(Buffer.concat(chunks)));
  });
  const proxy = await startProxy({ policy, upstream });
  const payload = Buffer.concat([await helloFor('example.test'), randomBytes(2 ** 21)]);
  const reply = await buffer(proxy.send(Buffer.concat([Buffer.from(CONNECT), payload])).end());
  expect(reply.toString('latin1', 0, 12)).toBe('HTTP/1.1 200');
  expect(reply.subarray(reply.indexOf('\r\n\r\n') + 4).equals(payload)).toBe(true);
});

it('resolves a name once and dials the address that it checked', async () => {
  const answers = [PUBLIC_ADDRESS, '10.0.0.5'];
  const proxy = await startProxy({ policy, upstream: echo(), resolve: async () => answers.splice(0, 1) });
  await text(proxy.send(CONNECT).end());
  expect(proxy).toMatchObject({
    lookups: ['example.test'],
    dials: [`${PUBLIC_ADDRESS}:443`],
    verdicts: [{ allowed: true, rule: 'example.test' }],
  });
});

it.each([
  ['CONNECT', 'other.test:443', /other\.test: .* lea egress allow other\.test$/, 'not-listed'],
  ['GET', 'http://other.test/', /other\.test: .* lea egress allow other\.test$/, 'not-listed'],
  ['CONNECT', 'example.test:9999', /lea egress allow example\.test:9999$/, 'port-not-listed'],
  ['CONNECT', 'example.test', /no valid host/, 'bad-host'],
  ['GET', 'http://example.test@other.test/', /no valid host/, 'bad-host'],
])('refuses %s %s in the first line, without a lookup', async (method, target, line, code) => {
  const proxy = await startProxy({ policy, upstream: echo() });
  const [first] = (await text(proxy.send(head(method, target)))).split('\r\n');
  expect(first).toMatch(/^HTTP\/1\.1 403 /);
  expect(first).toMatch(line);
  expect(proxy).toMatchObject({ lookups: [], dials: [], verdicts: [{ code }] });
});

it("keeps a host's verdict for that port and that policy only", async () => {
  const proxy = await startProxy({ policy, upstream: echo() });
  const status = async (port: number) =>
    (await text(proxy.send(head('CONNECT', `example.test:${port}`)).end())).slice(9, 12);
  expect([await status(443), await status(9999), await status(443)]).toEqual(['200', '403', '200']);
  proxy.change({ allow: [] });
  expect(await status(443)).toBe('403');
});

it('dials nothing when any address of a name is private', async () => {
  const proxy = await startProxy({ policy, upstream: echo(), resolve: async () => [PUBLIC_ADDRESS, '10.0.0.5'] });
  expect(await text(proxy.send(CONNECT).end())).toMatch(/^HTTP\/1\.1 403 .*10\.0\.0\.5, a private address/);
  expect(proxy.dials).toEqual([]);
});

it('tells a failure from a refusal', async () => {
  const resolve = () => Promise.reject(Object.assign(new Error(), { code: 'ENOTFOUND' }));
  const proxy = await startProxy({ policy, upstream: echo(), resolve });
  expect(await text(proxy.send(CONNECT))).toMatch(/^HTTP\/1\.1 502 .*does not resolve/);
});

const LISTS = { allow: ['example.test'], internal: ['git.corp', '10.0.0.5'], gitSsh: ['forge.test'] };

it.each([
  ['example.test:443', () => helloFor('example.test'), undefined],
  ['example.test:443', () => helloFor('EXAMPLE.test'), undefined],
  ['example.test:443', () => helloFor('other.test'), 'the TLS hello names other.test'],
  ['example.test:443', () => helloFor('sub.example.test'), 'the TLS hello names sub.example.test'],
  ['example.test:443', () => helloFor(''), 'the TLS hello names no server'],
  ['example.test:443', () => 'SSH-2.0-x\r\n', 'SSH goes only to the hosts in LEA_GIT_SSH'],
  ['example.test:443', () => 'PRI * HTTP/2.0\r\n\r\n', 'a tunnel to it must carry TLS or HTTP'],
  ['git.corp:443', () => helloFor('git.corp'), undefined],
  ['git.corp:443', () => helloFor('wiki.corp'), 'the TLS hello names wiki.corp'],
  ['git.corp:80', () => 'GET / HTTP/1.1\r\nHost: wiki.corp\r\n\r\n', 'the Host header names wiki.corp'],
  ['git.corp:80', () => 'anything', 'a tunnel to it must carry TLS or HTTP'],
  ['10.0.0.5:443', () => helloFor(''), undefined],
  ['10.0.0.5:443', () => 'anything', undefined],
  ['10.0.0.5:443', () => 'SSH-2.0-x\r\n', 'SSH goes only to the hosts in LEA_GIT_SSH'],
  ['forge.test:22', () => 'SSH-2.0-x\r\n', undefined],
  ['forge.test:22', () => helloFor('forge.test'), 'a tunnel to it must carry SSH'],
])('checks how a tunnel to %s begins (%#)', async (authority, opening, reason) => {
  const received: Buffer[] = [];
  const upstream = createServer((socket) => socket.on('error', () => {}).on('data', (chunk) => received.push(chunk)));
  const proxy = await startProxy({ policy: LISTS, upstream });
  const bytes = Buffer.from(await opening());

  const client = proxy.send(head('CONNECT', authority));
  await once(client, 'data');
  await closed(client.end(bytes));

  expect(proxy.verdicts.find(({ allowed }) => !allowed)?.reason).toBe(reason);
  expect(Buffer.concat(received)).toEqual(reason ? Buffer.alloc(0) : bytes);
});

it('lets the server of an internal address speak first', async () => {
  const proxy = await startProxy({ policy: LISTS, upstream: createServer((socket) => socket.end('220 ready\r\n')) });
  expect(await text(proxy.send(head('CONNECT', '10.0.0.5:443')))).toMatch(/220 ready\r\n$/);
});

it('closes an open tunnel when its host is no longer allowed, and only that one', async () => {
  const proxy = await startProxy({ policy: { allow: ['a.test', 'b.test'] }, upstream: echo() });
  const [doomed, spared] = await Promise.all(
    ['a.test', 'b.test'].map(async (name) => {
      const client = proxy.send(head('CONNECT', `${name}:443`));
      await once(client, 'data');
      client.write(await helloFor(name));
      await once(client, 'data');
      return client;
    }),
  );

  proxy.change({ allow: ['b.test'] });

  await once(doomed, 'end');
  spared.write('still here');
  expect(String(await once(spared, 'data'))).toBe('still here');
});

it.each([
  ['never asks', '', /^HTTP\/1.1 408/],
  ['never ends its request', 'CONNECT example.test:443 HTTP/1.1\r\n', /^HTTP\/1.1 408/],
  ['never starts its handshake', CONNECT, /^HTTP\/1.1 200.*\r\n\r\n$/],
  ['sends huge headers', `CONNECT example.test:443 HTTP/1.1\r\nX: ${'x'.repeat(2000)}`, /^HTTP\/1.1 431/],
])('hangs up on a client that %s', async (_what, bytes, answer) => {
  const proxy = await startProxy({ policy, upstream: echo(), limits: { handshakeMs: 300, headerBytes: 1000 } });
  expect(await text(proxy.send(bytes))).toMatch(answer);
});

it('gives a first request one deadline, however late it begins, and no deadline once it has come', async () => {
  const proxy = await startProxy({ policy, upstream: echo() });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const settle = async () => void (await text(proxy.send(head('CONNECT', 'other.test:443'))));
  const [slow, prompt] = [proxy.send(''), proxy.send('')];
  await settle();
  vi.advanceTimersByTime(20_000);
  for (const client of [slow, prompt]) client.write(CONNECT.slice(0, 10));
  await settle();
  prompt.write(CONNECT.slice(10));
  await once(prompt, 'data');
  vi.advanceTimersByTime(10_000);

  expect(await text(slow)).toMatch(/^HTTP\/1.1 408/);
  const hello = await helloFor('example.test');
  expect(await buffer(prompt.end(hello))).toEqual(hello);
});

it('refuses a connection over the limit in words, until one closes', async () => {
  const proxy = await startProxy({ policy, upstream: echo(), limits: { connections: 1 } });
  const first = proxy.send(CONNECT);
  await once(first, 'data');

  expect(await text(proxy.send(''))).toMatch(/^HTTP\/1.1 503 lea allows a sandbox 1 open connections/);
  first.destroy();
  await expect.poll(async () => String(await once(proxy.send(CONNECT), 'data'))).toMatch(/^HTTP\/1.1 200/);
});
