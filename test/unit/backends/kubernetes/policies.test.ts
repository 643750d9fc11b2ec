import type { V1LabelSelector, V1NetworkPolicySpec } from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { findOpenings, selects } from '../../../../src/backends/kubernetes/policies.ts';

const own = { 'dev.lea.owner': 'me', 'dev.lea.sandbox': 'one' };
const pods = { agent: { labels: { ...own, role: 'agent' } }, proxy: { labels: { ...own, role: 'proxy' } } };
const openings = (spec: Partial<V1NetworkPolicySpec>, labels = {}) =>
  findOpenings([{ metadata: { name: 'other', labels }, spec: { podSelector: {}, ...spec } }], pods);
const where = (key: string, operator: string, values?: string[]) => ({ matchExpressions: [{ key, operator, values }] });

test.for<[V1LabelSelector | undefined, boolean]>([
  [undefined, true],
  [{}, true],
  [{ matchLabels: { a: '1', empty: '' } }, true],
  [{ matchLabels: { a: '1', b: '' } }, false],
  [where('a', 'In', ['0', '1']), true],
  [where('b', 'In', ['']), false],
  [where('a', 'NotIn', ['1']), false],
  [where('b', 'NotIn', ['1']), true],
  [where('empty', 'Exists'), true],
  [where('constructor', 'Exists'), false],
  [where('a', 'DoesNotExist'), false],
  [where('constructor', 'DoesNotExist'), true],
  [where('a', 'Resembles'), true],
  [{ matchLabels: { a: '1' }, ...where('b', 'Exists') }, false],
])('the selector %j gives %s', ([selector, expected]) => {
  expect(selects(selector, { a: '1', empty: '' })).toBe(expected);
});

test('a policy that opens a wall is named, with what it opens', () => {
  expect(openings({ egress: [{}] })).toEqual(["the policy other allows traffic out of the agent's pod"]);
  expect(openings({ policyTypes: ['Ingress'], ingress: [{}] })).toEqual([
    "the policy other allows traffic into the agent's pod and into the proxy's pod",
  ]);
});

test.for<[string, Partial<V1NetworkPolicySpec>]>([
  ['denies all', { policyTypes: ['Ingress', 'Egress'], ingress: [] }],
  ['has rules only of a type that it does not list', { policyTypes: ['Ingress'], egress: [{}] }],
  ['lets only the proxy out', { podSelector: { matchLabels: { role: 'proxy' } }, egress: [{}] }],
  ["spares lea's pods", { podSelector: where('dev.lea.sandbox', 'DoesNotExist'), ingress: [{}], egress: [{}] }],
])('a policy that %s is let be', ([, spec]) => {
  expect(openings(spec)).toEqual([]);
});

test("only the sandbox's own policies may allow it anything", () => {
  expect(openings({ egress: [{}] }, own)).toEqual([]);
  expect(openings({ egress: [{}] }, { ...own, 'dev.lea.sandbox': 'two' })).toHaveLength(1);
  expect(openings({ egress: [{}] }, { ...own, 'dev.lea.owner': 'you' })).toHaveLength(1);
});
