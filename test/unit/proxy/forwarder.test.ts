import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished, vi } from 'vitest';
import { type PolicyParts, route } from '../support/policy.ts';
import { startProxy } from '../support/proxy.ts';

const routes = (baseUrl: string) => ({ api: route(baseUrl, { shapes: [] }) });
const policy = { internal: ['api.test'], routes: routes('http://api.test/base'), secrets: { api: 'real-key' } };

/** A call that has reached the provider, which has sent its headers and no more. */
async function openCall(path = '/api/v1?beta=1') {
  const upstream = createServer((_request, response) => response.flushHeaders());
  const proxy = await startProxy({ policy, upstream });
  const headers = { 'x-api-key': 'own', authorization: 'Bearer own', cookie: 'own', 'x-beta': 'kept' };
  const [[request, provider], reply] = await Promise.all([once(upstream, 'request'), proxy.call(path, { headers })]);
  return { proxy, request, provider, reply };
}

it.each(['/api/v1?beta=1', 'http://lea-proxy:8415/api/v1?beta=1'])(
  "swaps the client's credentials for the key: %s",
  async (path) => {
    const { proxy, request } = await openCall(path);
    expect(request).toMatchObject({
      url: '/base/v1?beta=1',
      headers: { host: 'api.test', 'x-api-key': 'real-key', 'x-beta': 'kept' },
    });
    expect(request.rawHeaders.join()).not.toContain('own');
    expect(JSON.stringify(proxy.verdicts)).not.toMatch(/real-key|beta/);
  },
);

it('passes each piece on before the next is sent', async () => {
  const { provider, reply } = await openCall();
  for (const piece of ['one', 'two']) {
    provider.write(piece);
    expect(String(await once(reply, 'data'))).toBe(piece);
  }
});

it('lets a provider pause for as long as it likes', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const upstream = createServer(({ url }, response) =>
    url.endsWith('quick') ? response.end() : response.flushHeaders(),
  );
  // No fake clock reaches the timer that a connection keeps from its time in the pool.
  const proxy = await startProxy({ policy, upstream, limits: { idleMs: 150 } });
  await text(await proxy.call('/api/quick'));
  const [[, provider], reply] = await Promise.all([once(upstream, 'request'), proxy.call('/api/slow')]);

  await vi.advanceTimersByTimeAsync(3_600_000);
  await once(provider.setTimeout(200), 'timeout');
  provider.end('at last');

  expect(await text(reply)).toBe('at last');
});

it('shows a provider that dies midway as an error, not as an end', async () => {
  const { provider, reply } = await openCall();
  provider.write('half', () => provider.destroy());
  await expect(text(reply)).rejects.toThrow('aborted');
});

it('hangs up on the provider when the client cancels', async () => {
  const { provider, reply } = await openCall();
  reply.destroy();
  await expect.poll(() => provider.destroyed, { timeout: 10_000 }).toBe(true);
});

it.each<[string, string, PolicyParts, string]>([
  ['an unknown route', '/constructor/v1', {}, 'no provider or service'],
  ['a denied endpoint', '/api/v1', { deny: ['api.test'] }, 'egress.deny'],
  ['plain HTTP to the internet', '/api/v1', { internal: [] }, 'plain HTTP'],
  ['a private address', '/api/v1', { internal: [], routes: routes('https://api.test') }, 'a private address'],
  ["the host's address", '/api/v1', { ownAddresses: ['10.0.0.5'] }, 'an address of the host'],
])('sends no key to %s', async (_name, path, change, reason) => {
  const proxy = await startProxy({
    policy: { ...policy, ...change },
    upstream: createServer(),
    resolve: async () => ['10.0.0.5'],
  });
  const reply = await proxy.call(path);
  expect([reply.statusCode, proxy.dials]).toEqual([403, []]);
  expect(JSON.parse(await text(reply)).error).toContain(reason);
});
