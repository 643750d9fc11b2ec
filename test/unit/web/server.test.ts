import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { findPaths } from '../../../src/config/paths.ts';
import { audit } from '../../../src/supervision/audit/record.ts';
import { currentStops } from '../../../src/supervision/estop/guard.ts';
import { serveWeb } from '../../../src/web/server.ts';
import { scratch } from '../support/files.ts';

async function start() {
  const env = { HOME: scratch() };
  const paths = findPaths(env, '/');
  const server = await serveWeb({ env, paths, cwd: env.HOME, report: { note() {}, warn() {} } }, 0);
  onTestFinished(server.close);
  const { port, search } = new URL(server.newLink());
  const ask = (path: string, headers = {}, body?: unknown) =>
    new Promise((resolve, reject) => {
      const method = body === undefined ? 'GET' : 'POST';
      const all = { 'content-type': 'application/json', ...headers };
      request({ host: '127.0.0.1', port, path, method, headers: all, agent: false }, resolve)
        .on('error', reject)
        .end(JSON.stringify(body));
    });
  const [setCookie] = (await ask(`/${search}`)).headers['set-cookie'];
  const cookie = setCookie.split(';')[0];
  const call = async (name: string, body = {}, headers = {}) => {
    const response = await ask(`/api/${name}`, { cookie, ...headers }, body);
    return { status: response.statusCode, headers: response.headers, body: JSON.parse(await text(response)) };
  };
  return { paths, port, search, setCookie, cookie, ask, call };
}

test('a token is 32 bytes, and gives one strict cookie that scripts cannot read', async () => {
  const { search, setCookie, ask, call } = await start();
  expect(search).toMatch(/^\?token=[0-9a-f]{64}$/);
  expect(setCookie).toMatch(/; HttpOnly; SameSite=Strict/);
  for (const spent of [search, '?token=guess']) expect((await ask(`/${spent}`)).headers['set-cookie']).toBeUndefined();

  const { status, headers } = await call('overview');
  expect(status).toBe(200);
  expect(headers['content-security-policy']).toContain("default-src 'none'");
  expect(Object.keys(headers).filter((name) => name.startsWith('access-control'))).toEqual([]);
});

test('nothing is done or told without the cookie, or for another host, origin or site', async () => {
  const { paths, port, search, ask, call } = await start();
  const attempts = [
    [401, { cookie: '' }],
    [401, { cookie: `lea-${port}=${search.slice(7)}` }],
    [401, { 'sec-fetch-site': 'same-site' }],
    [403, { host: `rebind.example:${port}` }],
    [403, { host: '127.0.0.1:1' }],
    [403, { origin: 'http://localhost:3000' }],
    [403, { origin: 'null' }],
    [400, { 'content-type': 'text/plain' }],
  ];
  for (const [status, headers] of attempts)
    expect((await call('estop', { level: 'network' }, headers)).status, JSON.stringify(headers)).toBe(status);
  expect((await ask('/api/live')).statusCode).toBe(401);
  expect(currentStops(paths).network).toBe(false);

  await call('estop', { level: 'network' }, { host: `localhost:${port}`, origin: `http://localhost:${port}` });
  expect(currentStops(paths).network).toBe(true);
  await call('resume');
  expect(currentStops(paths).network).toBe(false);
});

test.each([
  [404, 'constructor', {}],
  [404, '../package.json', {}],
  [400, 'events', { filter: {}, limit: 10 ** 6 }],
  [400, 'allow', { sandbox: 'shop', entry: '*' }],
  [400, 'allow', { sandbox: 'shop', entry: '--internal db' }],
  [409, 'diff', { sandbox: '../..' }],
])('%i for %s %j', async (status, name, body) => {
  expect(await (await start()).call(name, body)).toMatchObject({
    status,
    body: { cause: expect.any(String), fix: expect.any(String) },
  });
});

test('the feed tells each new event once, and only the newest of a flood', async () => {
  const { paths, cookie, ask } = await start();
  const note = (action: string) =>
    audit(paths, { sandbox: '', type: 'policy', actor: 'user', action, result: 'ok', rule: '' });
  await note('earlier');
  let heard = '';
  (await ask('/api/live', { cookie }))
    .on('data', (chunk) => {
      heard += chunk;
    })
    .on('error', () => {});
  await expect.poll(() => heard).toContain('event: overview');

  await note('first');
  await expect.poll(() => heard).toContain('"first"');
  for (let at = 0; at < 300; at++) await note(`flood ${at}`);
  await expect.poll(() => heard).toContain('"flood 299"');

  expect([heard.split('"first"').length - 1, heard.includes('earlier'), heard.includes('"flood 0"')]).toEqual([
    1,
    false,
    false,
  ]);
  expect(heard).toContain('"skipped":true');
});
