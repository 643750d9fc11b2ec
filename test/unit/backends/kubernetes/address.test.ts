import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { findCluster, formatAddress, parseAddress } from '../../../../src/backends/kubernetes/address.ts';
import { complaint } from '../../support/errors.ts';
import { scratch } from '../../support/files.ts';

const UNSET = { context: null, namespace: null };
const configFor = (name: string, namespace?: string, rest = {}) =>
  stringify({
    'current-context': name,
    contexts: [{ name, context: { cluster: name, namespace } }],
    clusters: [{ name, cluster: { server: 'https://cluster.example' } }, { name: 'broken' }],
    users: null,
    ...rest,
  });

test('the current context and its namespace are taken, unless the settings name others', () => {
  const home = scratch({ '.kube/config': configFor('a'), b: configFor('b', 'team'), c: configFor('b', 'late'), d: '' });
  expect(findCluster(UNSET, {}, home)).toEqual({
    kubeconfig: [`${home}/.kube/config`],
    context: 'a',
    namespace: 'default',
  });
  const env = { KUBECONFIG: 'missing:d::b:c:.kube/config', PWD: home };
  expect(findCluster(UNSET, env, home)).toMatchObject({ context: 'b', namespace: 'team' });
  const address = findCluster({ context: 'a', namespace: 'mine' }, env, home);
  expect(address).toMatchObject({ context: 'a', namespace: 'mine' });
  expect(parseAddress(formatAddress(address))).toEqual(address);
});

test.each([
  [undefined, /There is no kubeconfig at .* KUBECONFIG/],
  ['a: [', /config:1: /],
  ['- a', /expected "key: value" lines/],
  [configFor('a', 'x', { 'current-context': '' }), /no current context\. Set kubernetes.context to one of: a\./],
  [configFor('a', 'x', { 'current-context': 'z' }), /no context "z"/],
  [configFor('a', 'x', { clusters: [] }), /no cluster "a"/],
  [
    configFor('a', 'x', { clusters: [{ name: 'a', cluster: { server: 'nowhere' } }] }),
    /cluster "a": server is missing/,
  ],
  [configFor('a', '../other'), /cannot be the name of a namespace/],
])('a faulty kubeconfig gives the cause and the fix (%#)', (config, expected) => {
  const home = scratch(config === undefined ? {} : { '.kube/config': config });
  expect(complaint(() => findCluster(UNSET, {}, home))).toMatch(expected);
});

test('a relative path with no directory to start from, and a damaged address, are refused', () => {
  expect(complaint(() => findCluster(UNSET, { KUBECONFIG: 'config' }, '/'))).toContain('relative path');
  expect(complaint(() => parseAddress('{}'))).toContain('not the address of a cluster');
});
