import { once } from 'node:events';
import { statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { findPaths } from '../../../src/config/paths.ts';
import { currentStops } from '../../../src/supervision/estop/guard.ts';
import { BEAT_MS } from '../../../src/web/frames.ts';
import { askForLink } from '../../../src/web/links.ts';
import { serveWeb } from '../../../src/web/server.ts';
import { scratch } from '../support/files.ts';

const tokenOf = (link: string) => new URL(link).searchParams.get('token');

async function start() {
  const env = { HOME: scratch() };
  const paths = findPaths(env, '/');
  const server = await serveWeb({ env, paths, cwd: env.HOME, report: { note() {}, warn() {} } }, 0);
  onTestFinished(server.close);
  const { port, origin } = new URL(server.newLink());

  /** A tab, which has said `first` and had its answer. */
  async function open(first: object, headers: object = { origin }) {
    const socket = new WebSocket(`ws://127.0.0.1:${port}/api/live`, { headers });
    const heard = [];
    socket.on('message', (data) => heard.push(JSON.parse(String(data))));
    await once(socket, 'open');
    socket.send(JSON.stringify(first));
    await once(socket, 'message');
    let calls = 0;
    const call = async (name: string, parameters = {}) => {
      const id = ++calls;
      socket.send(JSON.stringify({ type: 'call', id, name, parameters }));
      const answer = () => heard.find((frame) => frame.id === id);
      await expect.poll(answer, { interval: 5, timeout: 10_000 }).toBeDefined();
      return answer();
    };
    return { socket, heard, call };
  }
  const enter = (headers?: object) => open({ type: 'hello', token: tokenOf(server.newLink()) }, headers);
  const get = (path: string, headers = {}) =>
    new Promise((resolve) => request({ host: '127.0.0.1', port, path, headers, agent: false }, resolve).end());
  return { paths, port, origin, server, open, enter, get };
}

test('a token is 32 bytes, and gives one session, which no cookie holds', async () => {
  const { server, open, get } = await start();
  const token = tokenOf(server.newLink());
  expect(token).toMatch(/^[0-9a-f]{64}$/);
  const { headers } = await get(`/?token=${token}`);
  expect(headers['content-security-policy']).toContain("default-src 'none'");
  expect(Object.keys(headers).filter((name) => /^(access-control|set-cookie)/.test(name))).toEqual([]);

  const [{ session }] = (await open({ type: 'hello', token })).heard;
  expect((await open({ type: 'hello', session })).heard[0]).toEqual({ type: 'welcome', session });
  for (const claim of [{ token }, { token: 'guess' }, { session: token }, { token: session }, {}])
    expect((await open({ type: 'hello', ...claim })).heard).toEqual([{ type: 'locked' }]);
});

test('nothing is done or told without a session, or for another host or origin', async () => {
  const { paths, port, origin, open, enter, get } = await start();
  const stop = { type: 'call', id: 1, name: 'estop', parameters: { level: 'network' } };
  const stranger = await open(stop);
  stranger.socket.send(JSON.stringify(stop));
  await once(stranger.socket, 'close');
  expect(stranger.heard.filter(({ type }) => type !== 'locked')).toEqual([]);
  for (const headers of [{}, { origin: 'http://localhost:3000' }, { origin: 'null' }, { origin, host: '127.0.0.1:1' }])
    await expect(enter(headers), JSON.stringify(headers)).rejects.toThrow('403');
  expect((await get('/', { host: `rebind.example:${port}` })).statusCode).toBe(403);
  expect(currentStops(paths).network).toBe(false);

  const { call } = await enter({ host: `localhost:${port}`, origin: `http://localhost:${port}` });
  await call('estop', { level: 'network' });
  await call('estop', { level: 'tool', name: 'git' });
  await call('resume', { stops: [{ level: 'network' }] });
  expect(currentStops(paths)).toMatchObject({ network: false, tools: ['git'] });
});

test.each([
  ['constructor', {}],
  ['../package.json', {}],
  ['events', { filter: {}, limit: 10 ** 6 }],
  ['allow', { sandbox: 'shop', entry: '*' }],
  ['allow', { sandbox: 'shop', entry: '--internal db' }],
  ['resume', {}],
])('%s %j fails, with a cause and a fix', async (name, parameters) => {
  const { call } = await (await start()).enter();
  expect((await call(name, parameters)).failure).toEqual({ cause: expect.any(String), fix: expect.any(String) });
});

test('another process of the user gets a new link', async () => {
  const { paths, port, open } = await start();
  const token = tokenOf(await askForLink(paths, undefined));
  expect((await open({ type: 'hello', token })).heard[0].type).toBe('welcome');
  expect(statSync(join(paths.state, 'web')).mode & 0o777).toBe(0o700);
  await expect(askForLink(paths, Number(port) + 1)).rejects.toThrow('is not running');
});

test('the feed tells of a change unasked, and beats meanwhile', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const { heard, call } = await (await start()).enter();
  const overviews = () => heard.filter(({ name }) => name === 'overview').map(({ value }) => value.stops.network);
  await call('estop', { level: 'network' });
  vi.advanceTimersByTime(BEAT_MS);
  await expect.poll(() => heard, { timeout: 10_000 }).toContainEqual({ type: 'beat' });
  await expect.poll(overviews, { timeout: 10_000 }).toEqual([false, true]);
});
