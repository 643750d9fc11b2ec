import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { answerPath } from '../../../src/protocol/questions.ts';
import { head, startProxy } from '../support/proxy.ts';

async function asking(policy = {}, patienceMs = 15_000) {
  const upstream = createServer((_request, response) => response.end('reached'));
  const proxy = await startProxy({ policy: { asks: true, ...policy }, upstream, patienceMs });
  const waiting = () => JSON.parse(readFileSync(proxy.files.questions, 'utf8')).questions;
  const answer = (approved: boolean) =>
    writeFileSync(answerPath(proxy.files.control, waiting()[0].id), JSON.stringify({ version: 1, approved }));
  const get = async (host: string) => text(await proxy.call(`http://${host}/`, { headers: { host } }));
  return { proxy, waiting, answer, get };
}

test('repeats wait as one question, with no lookup, and all go on once the host is allowed', async () => {
  const { proxy, waiting, get } = await asking();
  const calls = [1, 2, 3].map(() => get('new.example'));
  await expect.poll(waiting).toMatchObject([{ kind: 'host', subject: 'new.example', count: 3 }]);
  expect(proxy.lookups).toEqual([]);

  proxy.change({ asks: true, allow: ['new.example'] });

  expect(await Promise.all(calls)).toEqual(['reached', 'reached', 'reached']);
  await expect.poll(waiting).toEqual([]);
});

test('an answer opens nothing that the policy does not', async () => {
  const { proxy, waiting, answer, get } = await asking();
  const call = get('new.example');
  await expect.poll(waiting).toHaveLength(1);
  answer(true);
  expect(await call).toContain('not on the allowlist');
  expect(proxy.dials).toEqual([]);
});

test('a no holds for the retries', async () => {
  const { waiting, answer, get } = await asking();
  const call = get('new.example');
  await expect.poll(waiting).toHaveLength(1);
  answer(false);
  expect([await call, await get('new.example')]).toEqual(Array(2).fill(expect.stringContaining('said no')));
  expect(waiting()).toEqual([]);
});

test('silence is a refusal', async () => {
  const { proxy, get } = await asking({}, 200);
  expect(await get('new.example')).toContain(
    'did not answer. To allow it, run on the host: lea egress allow new.example',
  );
  expect(proxy.verdicts).toMatchObject([{ allowed: false, code: 'unanswered' }]);
});

test.each([
  ['bad.example', 'egress.deny'],
  ['dns.google', 'resolver'],
  ['10.0.0.5', 'private address'],
  ['intranet', '--internal'],
  ['localhost:5432', '--host-port'],
])('%s is refused unasked', async (host, reason) => {
  expect(await (await asking({ deny: ['bad.example'] })).get(host)).toContain(reason);
});

test('a flood fills the list no further, and a client that leaves takes its question along', async () => {
  const { proxy, waiting, get } = await asking();
  const clients = Array.from({ length: 32 }, (_, at) => proxy.send(head('CONNECT', `n${at}.example:443`)));
  await expect.poll(waiting).toHaveLength(32);
  expect(await get('more.example')).toContain('lea refused');

  for (const client of clients) client.destroy();

  await expect.poll(waiting).toEqual([]);
});
