import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect as connectHttp2, constants, createSecureServer } from 'node:http2';
import { createServer } from 'node:https';
import { duplexPair } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import { expect, it, onTestFinished, vi } from 'vitest';
import { makeAuthority } from '../../../src/protocol/authority.ts';
import { AUTHORITIES, anyName, farSide, startProxy } from '../support/proxy.ts';

const presets = ['default'];
const BOTH = { ca: [AUTHORITIES.own.certificate, AUTHORITIES.far.certificate] };
const get = (host: string, extra = '') => `GET / HTTP/1.1\r\nHost: ${host}\r\n${extra}\r\n`;

it.each([
  [{ presets }, 'api.github.com', true],
  [{ presets, allow: ['*'] }, 'api.github.com', true],
  [{ presets, allow: ['.com'] }, 'github.com', true],
  [{ presets, allow: ['github.com'] }, 'api.github.com', false],
  [{ presets, allow: ['api.github.com'] }, 'api.github.com', false],
  [{ presets, allow: ['api.github.com'] }, 'github.com', true],
  [{ presets: ['go'], allow: ['google.com'] }, 'dl.google.com', true],
  [{ allow: ['github.com'], secrets: { github: 'x' } }, 'github.com', true],
  [{ allow: ['own.test'] }, 'own.test', false],
  [{ allow: ['own.test'], rules: ['read own.test'] }, 'a.own.test', true],
  [{ allow: ['own.test'], rules: ['POST a.own.test/x'] }, 'b.own.test', false],
  [{ allow: ['a.own.test'], rules: ['read own.test'] }, 'a.own.test', false],
  [{ internal: ['git.corp'], rules: ['read git.corp'] }, 'git.corp', true],
])('with %j, TLS to %s is terminated: %s', async (policy, host, isTerminated) => {
  const proxy = await startProxy({ policy, upstream: farSide().upstream });
  const certificate = (await proxy.secure(host, BOTH)).getPeerX509Certificate();
  expect(certificate.checkIssued(new X509Certificate(AUTHORITIES.own.certificate))).toBe(isTerminated);
});

it.each([
  ['of an unknown authority', anyName(makeAuthority('stranger')), 'its certificate is not trusted'],
  ["of the sandbox's own authority", anyName(AUTHORITIES.own), 'its certificate is not trusted'],
  ['for another name', anyName(AUTHORITIES.far, () => 'other.test'), 'its certificate is for another name'],
])('sends nothing to a server with a certificate %s', async (_name, options, cause) => {
  const upstream = createServer(options, () => expect.unreachable());
  const proxy = await startProxy({ policy: { presets }, upstream });
  expect(await proxy.fetch('https://pypi.org/')).toMatchObject({ status: 502, text: expect.stringContaining(cause) });
});

it('opens no host for a client that only hangs up in the handshake', async () => {
  const proxy = await startProxy({ policy: { presets }, upstream: farSide().upstream });
  await expect(proxy.secure('pypi.org', { ca: AUTHORITIES.far.certificate })).rejects.toThrow();
  await expect
    .poll(() => proxy.verdicts)
    .toMatchObject([{ code: 'hang-up', reason: expect.stringContaining('hung up') }]);
  expect(proxy.verdicts[0].fix).toBeUndefined();
});

it('beside an old connection that works, tells of a failed handshake, with a way on, and of no hang-up', async () => {
  const proxy = await startProxy({ policy: { presets }, upstream: farSide().upstream });
  const old = await proxy.secure('pypi.org');
  old.write(get('pypi.org'));
  await once(old, 'data');
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 60_000);
  onTestFinished(() => clock.mockRestore());
  await expect(proxy.secure('pypi.org', { ca: AUTHORITIES.far.certificate })).rejects.toThrow();
  await expect(proxy.secure('pypi.org', { maxVersion: 'TLSv1.2', ciphers: 'AES128-SHA' })).rejects.toThrow();
  await expect
    .poll(() => proxy.verdicts.filter(({ allowed }) => !allowed))
    .toMatchObject([{ code: 'authority', fix: 'lea egress allow pypi.org --write' }]);
});

it('ends an open tunnel when a rule narrows its host, and an upload when its rule goes', async () => {
  const upstream = createServer(anyName(), (_request, response) => response.flushHeaders());
  const proxy = await startProxy({ policy: { presets, allow: ['own.test'], rules: ['POST pypi.org/'] }, upstream });
  const [tunnel, upload] = [await proxy.secure('own.test', BOTH), await proxy.secure('pypi.org')];
  upload.write('POST / HTTP/1.1\r\nHost: pypi.org\r\nContent-Length: 9\r\n\r\nhalf');
  await once(upload, 'data');
  proxy.change({ presets, allow: ['own.test'], rules: ['read own.test'] });
  for (const socket of [tunnel, upload])
    await expect.poll(() => socket.resume().readableEnded || socket.destroyed).toBe(true);
});

it('relays a WebSocket that a rule names', async () => {
  const upstream = createServer(anyName()).on('upgrade', (_request, socket) => {
    socket.write('HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
    socket.pipe(socket);
  });
  const proxy = await startProxy({ policy: { presets, rules: ['GET pypi.org/'] }, upstream });
  const client = await proxy.secure('pypi.org');
  client.write(get('pypi.org', 'Connection: Upgrade\r\nUpgrade: websocket\r\n'));
  expect(String(await once(client, 'data'))).toMatch(/^HTTP\/1.1 101 /);
  client.write('frame');
  expect(String(await once(client, 'data'))).toBe('frame');
});

async function overHttp2(upstream, policy = { presets }) {
  const proxy = await startProxy({ policy, upstream });
  const socket = await proxy.secure('pypi.org', { ALPNProtocols: ['h2'] });
  const session = connectHttp2('https://pypi.org', { createConnection: () => socket }).on('error', () => {});
  onTestFinished(() => session.destroy());
  return { proxy, session };
}

it('carries gRPC: HTTP/2 on both sides, in both directions at once, with trailers', async () => {
  const upstream = createSecureServer(anyName()).on('stream', (stream, headers) => {
    if (headers[':path'] === '/missing') return stream.respond({ 'grpc-status': '12' }, { endStream: true });
    stream.respond({}, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' })).pipe(stream);
  });
  const { session } = await overHttp2(upstream, { presets, rules: ['POST pypi.org/*'] });
  const call = session.request({ ':method': 'POST', ':path': '/echo' });
  for (const message of ['one', 'two']) {
    call.write(message);
    expect(String(await once(call, 'data'))).toBe(message);
  }
  expect((await once(call.end().resume(), 'trailers'))[0]).toMatchObject({ 'grpc-status': '0' });
  const [headers, flags] = await once(session.request({ ':method': 'POST', ':path': '/missing' }).end(), 'response');
  expect([headers['grpc-status'], flags & 1]).toEqual(['12', 1]);
});

it('takes a reset stream for no end, and tries a refused one again', async () => {
  const upstream = createSecureServer({ ...anyName(), allowHTTP1: true }, (request, response) => {
    if (request.httpVersionMajor === 1) response.end('again');
    else if (request.url === '/refused') request.stream.on('error', () => {}).close(constants.NGHTTP2_REFUSED_STREAM);
    else response.write('half', () => request.stream.close(constants.NGHTTP2_CANCEL));
  });
  const { session } = await overHttp2(upstream);
  await expect(text(session.request({ ':path': '/reset' }))).rejects.toThrow();
  expect(await text(session.request({ ':path': '/refused' }))).toBe('again');
});

it('judges each stream of HTTP/2, and speaks HTTP/1.1 to a server that has no other', async () => {
  const far = farSide();
  const { session } = await overHttp2(far.upstream);
  const send = (headers, body?) => text(session.request(headers, { endStream: false }).end(body));
  expect(await send({ ':path': '/a' })).toBe('ok');
  expect(await send({ ':path': '/b' }, 'data')).toContain('a read has no body');
  expect(await send({ ':path': '/c', ':authority': 'evil.test' })).toContain('the Host header names evil.test');
  expect(await send({ ':path': '/d', ':method': 'POST' }, 'data')).toContain('the host is read-only');
  expect(far.lines()).toEqual(['GET pypi.org/a']);
});

it.each(['HTTP/1.1', 'HTTP/2'])(
  'in %s, a slow reader holds the server back, and a break is no end',
  async (version) => {
    let [sent, served] = [0, undefined];
    const upstream = createSecureServer({ ...anyName(), allowHTTP1: true }, (_request, response) => {
      served = response;
      const pour = () => {
        do sent += 65_536;
        while (response.write(Buffer.alloc(65_536)) && sent < 1 << 28);
      };
      response.on('drain', pour);
      pour();
    });
    const { proxy, session } = await overHttp2(upstream);
    const reader = version === 'HTTP/2' ? session.request({ ':path': '/' }) : await proxy.secure('pypi.org');
    if (version !== 'HTTP/2') reader.write(get('pypi.org'));
    for (let before = 0; sent === 0 || sent > before; await sleep(200)) before = sent;
    expect(sent).toBeLessThan(1 << 26);
    (served.stream?.session ?? served).destroy();
    if (version === 'HTTP/2') await expect(text(reader)).rejects.toThrow();
    else expect(await text(reader)).not.toMatch(/0\r\n\r\n$/);
  },
);

it.each([
  ['own.test', /ok$/],
  ['pypi.org', /ok$/],
  ['other.test', /403 lea refused other\.test: .* lea egress allow other\.test\r/],
])('takes TLS for %s from a program that knows of no proxy', async (host, answer) => {
  const proxy = await startProxy({ policy: { presets, allow: ['own.test'] }, upstream: farSide().upstream });
  const [inner, outer] = duplexPair();
  proxy.server.emit('direct', outer, 443);
  const client = connect({ socket: inner, servername: host, ...BOTH });
  client.write(get(host, 'Connection: close\r\n'));
  expect(await text(client)).toMatch(answer);
  expect(proxy.verdicts).toMatchObject([{ host, port: 443 }]);
});
