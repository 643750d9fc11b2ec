import { expect, it } from 'vitest';
import { differingCredentials, differingTerms, nextStep, termsOf } from '../../../src/sandbox/diff.ts';
import { proxyPolicy } from '../support/policy.ts';
import { settingsFrom, type Written } from '../support/settings.ts';

const terms = (written: Written) =>
  termsOf(settingsFrom(written), { variables: {}, flags: {} }, { name: 'docker', endpoint: '/engine' });

it.each<[Written, string[]]>([
  [{ yaml: 'shellPath: /bin/sh' }, []],
  [{ yaml: 'egress: { allow: [a.test] }' }, []],
  [{ variables: { LEA_NESTED: '0' } }, []],
  [{ yaml: 'limits: { pids: 99 }' }, ['limits.pids']],
  [{ variables: { LEA_EGRESS_ALLOW: 'a.test' } }, ['egress.allow']],
])('finds that %j differs in %j', (written, keys) => {
  expect(differingTerms(terms({}), terms(written))).toEqual(keys);
});

it('minds another key, but not a missing one', () => {
  const holding = (api: string) =>
    proxyPolicy({ routes: { api: { baseUrl: 'https://a.test', header: 'k', prefix: '' } }, secrets: { api } });
  expect(differingCredentials(holding('one'), holding('two'))).toEqual(['the api key']);
  expect(differingCredentials(holding('one'), proxyPolicy())).toEqual([]);
});

it.each([
  [{ up: false }, 'start'],
  [{ busy: true }, 'join'],
  [{ busy: true, differs: true }, 'refuse'],
  [{ differs: true, sameWalls: true }, 'update'],
  [{}, 'start'],
])('meets %j with %s', (state, step) => {
  expect(nextStep({ up: true, busy: false, differs: false, sameWalls: false, ...state })).toBe(step);
});
