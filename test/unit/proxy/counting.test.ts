import { once } from 'node:events';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished, vi } from 'vitest';
import { NO_TOKENS } from '../../../src/policy/api/tokens.ts';
import { readDay, readUsage, utcDay } from '../../../src/protocol/usage.ts';
import { TokenCounter } from '../../../src/proxy/token-counter.ts';
import { scratch } from '../support/files.ts';
import { route } from '../support/policy.ts';
import { closed, head, startProxy } from '../support/proxy.ts';

const POST = { method: 'POST' };
/** Four tokens, by its size. */
const BODY = '{"model":"abcd"}';
const RAW_CALL = head('POST', '/api/v1/messages').replace('\r\n', '\r\nContent-Length: 16\r\n') + BODY;
const BEGUN = 'data: {"message":{"usage":{"input_tokens":70,"output_tokens":1}}}\n\ndata: {}\n\ndata: {}\n\n';
const STREAM = { 'content-type': 'text/event-stream' };
const TEN = { input: 1, output: 2, cacheRead: 3, cacheWrite: 4 };

const saved = (log: string) => readUsage(log, utcDay(new Date()));
const pageIn = (log: string) => join(log, `usage-${utcDay(new Date())}.json`);

async function start(handler?, { baseUrl = 'http://api.test', ...policy } = {}) {
  const upstream = createServer(handler);
  const routes = { api: route(baseUrl, { shapes: ['messages'] }) };
  const proxy = await startProxy({
    policy: { internal: ['api.test'], routes, secrets: { api: 'key' }, ...policy },
    upstream,
  });
  return { ...proxy, upstream, ask: () => proxy.call('/api/v1/messages', POST, BODY), saved: () => saved(proxy.log) };
}

it('counts calls, and stops at the budget', async () => {
  const proxy = await start((_request, response) => response.end('{"usage":{"input_tokens":60}}'), {
    tokensPerDay: 100,
  });
  const isRefused = async () => (await text(await proxy.ask())).includes('120 of its 100');

  expect([await isRefused(), await isRefused(), await isRefused()]).toEqual([false, false, true]);
  expect(proxy.saved()).toMatchObject([{ provider: 'api', model: 'abcd', calls: 2, input: 120 }]);
  expect(readDay(proxy.log, utcDay(new Date())).budget).toBe(100);
});

it('has a call on disk and in the budget at every step, and once', async () => {
  const proxy = await start(undefined, { tokensPerDay: 50 });
  const reply = proxy.ask();
  const [, provider] = await once(proxy.upstream, 'request');
  expect(proxy.saved()).toMatchObject([{ calls: 1, input: 4, output: 0 }]);

  provider.writeHead(200, STREAM).write(BEGUN);
  await expect.poll(proxy.saved).toMatchObject([{ calls: 1, input: 70, output: 3 }]);
  expect(await text(await proxy.ask())).toContain('73 of its 50');

  provider.end('data: {"usage":{"output_tokens":2}}\n\n');
  await text(await reply);
  expect(proxy.saved()).toMatchObject([{ calls: 1, input: 70, output: 2 }]);
});

const ENDINGS = {
  'the client hangs up': ({ client }) => client.resetAndDestroy(),
  'the provider breaks off': ({ provider }) => provider.destroy(),
  'its host is denied': ({ proxy }) => proxy.change({ deny: ['api.test'] }),
};

it.each(Object.keys(ENDINGS).flatMap((how) => [[how, 'before'] as const, [how, 'during'] as const]))(
  'counts a call once when %s %s the answer',
  async (how, when) => {
    const proxy = await start();
    const client = proxy.send(RAW_CALL);
    const [{ socket }, provider] = await once(proxy.upstream, 'request');
    if (when === 'during') {
      provider.writeHead(200, STREAM).write(BEGUN);
      await expect.poll(proxy.saved).toMatchObject([{ input: 70 }]);
    }

    ENDINGS[how]({ client, provider, proxy });

    await closed(socket);
    expect(proxy.saved()).toMatchObject([
      { calls: 1, ...(when === 'during' ? { input: 70, output: 3 } : { input: 4 }) },
    ]);
  },
);

it('counts a call whose answer cannot be read', async () => {
  const proxy = await start((_request, response) => response.writeHead(200, { 'content-encoding': 'odd' }).end('?'));
  expect((await proxy.ask()).statusCode).toBe(502);
  expect(proxy.saved()).toMatchObject([{ calls: 1, input: 4 }]);
});

it.each([
  ['is turned down', 'http://api.test', 429],
  ['fails its TLS handshake', 'https://api.test', 502],
])('counts nothing for a call that %s', async (_how, baseUrl, status) => {
  const proxy = await start((_request, response) => response.writeHead(429).end(), { baseUrl });
  expect((await proxy.ask()).statusCode).toBe(status);
  expect(proxy.saved()).toEqual([]);
});

it('stops when the count is damaged and a budget is set', async () => {
  const proxy = await start(undefined, { tokensPerDay: 100 });
  writeFileSync(pageIn(proxy.log), 'garbage');
  expect(await text(await proxy.ask())).toContain('cannot be read');
});

it('takes over the calls of a proxy that was killed', () => {
  const log = scratch();
  const restart = () => new TokenCounter(log, () => new Date(), expect.unreachable);
  restart().open('api', 'm', () => TEN);
  const next = restart();
  next.open('api', 'm', () => NO_TOKENS).settle(TEN);
  expect([next.spentToday(), saved(log)]).toMatchObject([20, [{ calls: 2, input: 2 }]]);
});

it.each([
  ['damaged', (path: string) => writeFileSync(path, 'garbage')],
  ['unwritable', (path: string) => mkdirSync(path)],
])('keeps calls while the count is %s, says so once, and saves them when it can', (_how, spoil) => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const [log, errors] = [scratch(), []];
  const tokenCounter = new TokenCounter(
    log,
    () => new Date(),
    (error) => errors.push(error),
  );
  spoil(pageIn(log));
  for (const _ of [1, 2]) tokenCounter.open('api', 'm', () => NO_TOKENS).settle(TEN);
  rmSync(pageIn(log), { recursive: true });
  vi.runOnlyPendingTimers();
  expect(saved(log)).toMatchObject([{ calls: 2, input: 2 }]);
  expect(errors).toHaveLength(1);
});

it('starts a new count at midnight UTC, and leaves a call in the day on which it began', () => {
  let now = new Date('2026-01-01T23:59:59Z');
  const log = scratch();
  const tokenCounter = new TokenCounter(log, () => now, expect.unreachable);
  const charge = tokenCounter.open('api', 'm', () => ({ ...NO_TOKENS, input: 99 }));
  expect(tokenCounter.spentToday()).toBe(99);
  now = new Date('2026-01-02T00:00:00Z');
  charge.settle(TEN);
  expect([tokenCounter.spentToday(), readUsage(log, '2026-01-01')]).toMatchObject([0, [{ calls: 1, ...TEN }]]);
});
