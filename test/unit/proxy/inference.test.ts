import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { json, text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { redactStream } from '../../../src/proxy/redaction.ts';
import { route } from '../support/policy.ts';
import { head, startProxy } from '../support/proxy.ts';

const KEY = 'sk-real/0123456789abcdef';
const POST = { method: 'POST' };

function start(handler, { shapes = ['messages'], ...policy } = {}) {
  const routes = { api: route('http://api.test', { shapes }) };
  return startProxy({
    policy: { internal: ['api.test'], routes, secrets: { api: KEY }, ...policy },
    upstream: createServer(handler),
  });
}

it.each([
  [['messages'], '/v1/files', { type: 'error', error: { type: 'permission_error' } }],
  [['chat'], '/files', { error: { type: 'permission_error', code: 'lea' } }],
  [['gemini'], '/v1beta/files', { error: { code: 403, status: 'PERMISSION_DENIED' } }],
  [[], '/%2e%2e/admin', { error: expect.stringContaining("outside the service's API") }],
])('refuses a call outside %j in its own format, and dials nothing', async (shapes, path, body) => {
  const proxy = await start(() => {}, { shapes });
  expect(await json(await proxy.call(`/api${path}`, POST, '{}'))).toMatchObject(body);
  expect(proxy.dials).toEqual([]);
});

it('refuses a remote fetch, and a provider whose key is missing, before it dials', async () => {
  const proxy = await start(() => {});
  expect(await text(await proxy.call('/api/v1/messages', POST, '{"mcp_servers":[{}]}'))).toContain('allowRemoteFetch');
  proxy.change({ internal: ['api.test'], routes: { api: route('http://api.test') } });
  expect(await text(await proxy.call('/api/v1/messages', POST, '{}'))).toContain('lea key set api');
  expect(proxy.dials).toEqual([]);
});

it.each([200, 307, 401])('never lets the key come back, nor follows a redirect, in a %i', async (status) => {
  const proxy = await start((request, response) => {
    const key = request.headers['x-api-key'];
    response.writeHead(status, {
      location: `http://api.test/?key=${encodeURIComponent(key)}`,
      'x-echo': key,
      'content-encoding': 'gzip',
    });
    response.end(gzipSync(`bad key ${key}, or ${key.replace('/', '\\/')}`));
  });

  const reply = await proxy.call('/api/v1/messages', POST, '{}');

  expect(reply.statusCode).toBe(status);
  expect(reply.rawHeaders.join()).not.toContain('0123456789');
  expect(await text(reply)).toMatch(/^bad key \*+, or \*+$/);
  expect(proxy.dials).toHaveLength(1);
});

it('masks a key that is split between chunks, wherever the cut is', async () => {
  const whole = `s${KEY} sk-real`;
  for (let cut = 0; cut < whole.length; cut++) {
    const chunks = [whole.slice(0, cut), whole.slice(cut)].map((part) => Buffer.from(part));
    expect(await text(Readable.from(chunks).pipe(redactStream([KEY])))).toBe(`s${'*'.repeat(KEY.length)} sk-real`);
  }
});

it('refuses a body that would reach a service as a second request', async () => {
  const proxy = await start(() => {}, { shapes: [] });
  const chunked = { method: 'DELETE', headers: { 'transfer-encoding': 'chunked' } };
  expect((await proxy.call('/api/item', chunked, head('GET', '/admin'))).statusCode).toBe(400);
  expect(proxy.dials).toEqual([]);
});

it('turns a WebSocket down at once', async () => {
  const proxy = await start(() => {});
  const handshake = head('GET', '/api/responses').replace('\r\n', '\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n');
  expect(await text(proxy.send(handshake))).toMatch(/^HTTP\/1.1 426 /);
});
