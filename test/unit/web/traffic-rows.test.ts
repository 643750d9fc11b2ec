import { expect, test } from 'vitest';
import { withEvents } from '../../../src/web/page/traffic-rows.ts';

const event = (host: string, result = 'allowed', type = 'egress') =>
  ({ version: 1, time: '', sandbox: 'app', type, actor: 'agent', action: 'connect', result, rule: '', host }) as const;

test('a repeat is counted in its row and brings it to the top, and what is not traffic is left out', () => {
  const earlier = withEvents([], [event('a.example'), event('b.example')]);

  const rows = withEvents(earlier, [event('a.example'), event('c.example', 'changed', 'policy')]);

  expect(rows.map(({ event, count }) => `${event.host} ${count}`)).toEqual(['a.example 2', 'b.example 1']);
});

test('a flood of allowed traffic is cut to its newest, and pushes out no refusal', () => {
  const flood = Array.from({ length: 100_000 }, (_, at) => event(`${at}.example`));

  const rows = withEvents(withEvents([], [event('no.example', 'refused')]), flood);

  expect([rows.length, rows[0].event.host, rows.at(-1).event.host]).toEqual([51, '99999.example', 'no.example']);
});

test('requests for different paths share a row, which then shows none of them', () => {
  const request = (path: string) => ({ type: 'egress', host: 'pypi.org', result: 'allowed', method: 'GET', path });
  const pathAfter = (...paths: string[]) => withEvents([], paths.map(request)).map(({ event }) => event.path);
  expect([pathAfter('/a', '/a'), pathAfter('/a', '/b', '/b')]).toEqual([['/a'], ['/…']]);
});
