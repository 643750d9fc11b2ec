import { expect, it } from 'vitest';
import { diff, sharedSettings } from '../../../src/sandbox/diff.ts';
import { proxyPolicy } from '../support/policy.ts';
import { settingsFrom, type Written } from '../support/settings.ts';

const settings = (written: Written) =>
  sharedSettings(settingsFrom(written), { variables: {}, flags: {} }, { name: 'docker', endpoint: '/engine' });
const holding = (api: string) =>
  proxyPolicy({ routes: { api: { baseUrl: 'https://a.test', header: 'k', prefix: '' } }, secrets: { api } });
const mounted = (identity: string) => [{ kind: 'mount', name: '/data', identity }];
const running = () => ({
  walls: 'a',
  images: 'a',
  mountPoints: mounted('1'),
  locks: [],
  settings: settings({}),
  credentials: holding('one'),
});

it.each<[Written, string[] | undefined]>([
  [{ yaml: 'shellPath: /bin/sh' }, undefined],
  [{ yaml: 'egress: { allow: [a.test] }' }, undefined],
  [{ variables: { LEA_NESTED: '0' } }, undefined],
  [{ yaml: 'limits: { pids: 99 }' }, ['limits.pids']],
  [{ variables: { LEA_EGRESS_ALLOW: 'a.test' } }, ['egress.allow']],
])('finds that %j differs in %j', (written, keys) => {
  expect(diff(running(), { ...running(), settings: settings(written) }, true).differences).toEqual(keys);
});

it.each([
  ['the same', {}, { step: 'update', keepsKeys: true }, { step: 'join' }],
  ['a key less', { credentials: proxyPolicy() }, { step: 'update', keepsKeys: true }, { step: 'join' }],
  [
    'another key',
    { credentials: holding('two') },
    { step: 'update', keepsKeys: false },
    { step: 'refuse', differences: ['the api key'], mustRestart: false },
  ],
  ['other walls', { walls: 'b' }, { step: 'restart' }, { step: 'join' }],
  ['a newer image', { images: 'b' }, { step: 'restart' }, { step: 'join' }],
  ['a mount less', { walls: 'b', mountPoints: [] }, { step: 'restart' }, { step: 'join' }],
  ['a replaced mount', { mountPoints: mounted('2') }, { step: 'restart' }, { step: 'refuse', mustRestart: true }],
  ['another lock', { walls: 'b', locks: ['crm'] }, { step: 'restart' }, { step: 'refuse', mustRestart: true }],
])('meets a launch with %s', (_what, change, ifIdle, ifBusy) => {
  const wanted = { ...running(), ...change };
  expect([diff(running(), wanted, false), diff(running(), wanted, true)]).toMatchObject([ifIdle, ifBusy]);
});
