import { expect, test } from 'vitest';
import { withEvents } from '../../../src/web/traffic-rows.ts';

const event = (host: string, result = 'allowed', type = 'egress') =>
  ({ version: 1, time: '', sandbox: 'app', type, actor: 'agent', action: 'connect', result, rule: '', host }) as const;

test('a repeat is counted in its row and brings it to the top, and what is not traffic is left out', () => {
  const earlier = withEvents([], [event('a.example'), event('b.example')]).rows;

  const { rows } = withEvents(earlier, [event('a.example'), event('c.example', 'changed', 'policy')]);

  expect(rows.map(({ event, count }) => `${event.host} ${count}`)).toEqual(['a.example 2', 'b.example 1']);
});

test.each([
  ['allowed', 51, false],
  ['refused', 201, true],
])("a flood of %s traffic is cut to its newest, and pushes out no other sandbox's refusal", (result, length, isCut) => {
  const flood = Array.from({ length: 5_000 }, (_, at) => event(`${at}.example`, result));

  const { rows, ...rest } = withEvents([], [{ ...event('no.example', 'refused'), sandbox: 'other' }, ...flood]);

  expect([rows.length, rows[0].event.host, rows.at(-1).event.host]).toEqual([length, '4999.example', 'no.example']);
  expect(rest).toEqual({ isCut });
});

test('requests for different paths share a row, which shows the latest and says that there were others', () => {
  const request = (path: string) => ({ type: 'egress', host: 'pypi.org', result: 'allowed', method: 'GET', path });
  const after = (...paths: string[]) => withEvents([], paths.map(request)).rows;
  expect(after('/a', '/a')).toMatchObject([{ event: { path: '/a' }, hasOtherPaths: false }]);
  expect(after('/a', '/b', '/b')).toMatchObject([{ event: { path: '/b' }, hasOtherPaths: true }]);
});
