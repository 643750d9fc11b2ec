import { once } from 'node:events';
import { createServer } from 'node:http';
import { json, text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { head, startProxy } from '../support/proxy.ts';

it('passes plain HTTP on with its path untouched, under the host that was checked', async () => {
  const upstream = createServer(async (request, response) => {
    response
      .writeHead(201)
      .end(JSON.stringify({ url: request.url, headers: request.headers, body: await text(request) }));
  });
  const proxy = await startProxy({ policy: { allow: ['example.test'] }, upstream });
  const headers = { host: 'Example.Test.', 'proxy-authorization': 'Basic x', 'x-own': '1' };
  const reply = await proxy.call('http://example.test/a/../%2f?q', { method: 'POST', headers }, 'hello');
  const seen = await json(reply);
  expect(reply.statusCode).toBe(201);
  expect(seen).toMatchObject({ url: '/a/../%2f?q', body: 'hello', headers: { host: 'example.test', 'x-own': '1' } });
  expect(seen).not.toHaveProperty('headers.proxy-authorization');
});

const policy = { allow: ['example.test'] };
const TUNNEL = head('CONNECT', 'example.test:80');
const get = (target, host, extra = '') => `GET ${target} HTTP/1.1\r\nHost: ${host}\r\n${extra}\r\n`;

function site() {
  const served = [];
  const upstream = createServer((request, response) => response.end(`page ${served.push(request.headers)}`));
  return { served, upstream };
}

it.each([
  ['outside a tunnel', get('http://example.test/', 'other.test'), 0],
  ['in a tunnel', TUNNEL + get('/', 'other.test'), 0],
  ["in a tunnel's second request", TUNNEL + get('/', 'example.test') + get('/', 'other.test'), 1],
  ["in a tunnel's request line", TUNNEL + get('http://other.test/', 'example.test'), 0],
  ['for a WebSocket', TUNNEL + get('/', 'other.test', 'Connection: Upgrade\r\nUpgrade: websocket\r\n'), 0],
])('refuses another host %s', async (_where, bytes, passed) => {
  const { served, upstream } = site();
  const proxy = await startProxy({ policy, upstream });
  expect(await text(proxy.send(bytes))).toMatch(/HTTP\/1.1 403 lea refused \S+ the Host header names/);
  expect(served).toHaveLength(passed);
});

it('does not pass on TRACE', async () => {
  const { served, upstream } = site();
  const proxy = await startProxy({ policy, upstream });
  expect(await text(proxy.send(head('TRACE', 'http://example.test/')))).toMatch(/^HTTP\/1.1 403 /);
  expect(served).toEqual([]);
});

it('serves an offer of h2c as an ordinary request', async () => {
  const { served, upstream } = site();
  const proxy = await startProxy({ policy, upstream });
  expect(
    await text(proxy.send(TUNNEL + get('/', 'example.test', 'Connection: Upgrade, close\r\nUpgrade: h2c\r\n'))),
  ).toMatch(/page 1$/);
  expect(served[0]).not.toHaveProperty('upgrade');
});

it('relays a WebSocket once the server has accepted it', async () => {
  const upstream = createServer().on('upgrade', (_request, socket) => {
    socket.write('HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
    socket.pipe(socket);
  });
  const proxy = await startProxy({ policy, upstream });
  const client = proxy.send(
    get('http://example.test/', 'example.test', 'Connection: Upgrade\r\nUpgrade: websocket\r\n'),
  );
  expect(String(await once(client, 'data'))).toMatch(/^HTTP\/1.1 101 /);
  expect(await text(client.end('frame'))).toBe('frame');
});
