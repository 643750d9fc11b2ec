import { expect, test } from 'vitest';
import { ruleset, SWITCH } from '../../../scripts/cluster/rules.mjs';

const RANGE = '10.88.0.0/20';
const [CLIENT, SERVER, STRANGER] = ['10.88.0.2', '10.88.0.3', '10.88.0.4'];

const pod = (uid: string, namespace: string, labels: object, ports = []) => ({
  metadata: { uid, namespace, labels },
  spec: { containers: [{ ports }] },
});

/** The lines of one chain, under policies of the namespace `ours`. */
function chain(name: string, specs: object[], labels = {}): string[] {
  const text = ruleset({
    range: RANGE,
    addresses: [CLIENT, SERVER, STRANGER, '10.88.0.5'].map((address) => ({ uid: address, address })),
    pods: [
      pod(CLIENT, 'ours', { role: 'client' }),
      pod(SERVER, 'ours', { role: 'server', tier: 'back' }, [{ name: 'web', containerPort: 8080, protocol: 'TCP' }]),
      pod(STRANGER, 'theirs', { role: 'client' }),
    ],
    namespaces: [{ metadata: { name: 'ours', labels } }, { metadata: { name: 'theirs', labels: { team: 'b' } } }],
    policies: specs.map((spec) => ({ metadata: { namespace: 'ours' }, spec })),
  });
  return new RegExp(`chain ${name} {([^}]*)}`).exec(text)[1].trim().split(/\n\s*/);
}

const role = (name: string) => ({ podSelector: { matchLabels: { role: name } } });
const having = (key: string, operator: string, values?: string[]) => ({
  podSelector: { matchExpressions: [{ key, operator, values }] },
});
const sending = (...egress: object[]) => ({ ...role('client'), policyTypes: ['Egress'], egress });
const receiving = (...ingress: object[]) => ({ ...role('server'), policyTypes: ['Ingress'], ingress });

const matchesAfter = (start: string, lines: string[]) =>
  lines.filter((line) => line.startsWith(start)).map((line) => line.slice(start.length, -'return'.length).trim());
const sent = (specs: object[], labels = {}) => matchesAfter(`ip saddr ${CLIENT} `, chain('egress', specs, labels));
const received = (specs: object[]) => matchesAfter(`ip daddr ${SERVER} `, chain('ingress', specs));

test('a pod that no policy selects is open, and an address with no known pod is closed', () => {
  const open = (field: string, addresses: string[]) => [
    ...addresses.map((address) => `ip ${field} ${address} return`),
    `ip ${field} ${RANGE} drop`,
  ];
  expect(chain('egress', [])).toEqual(open('saddr', [CLIENT, SERVER, STRANGER]));
  expect(chain('ingress', [])).toEqual(open('daddr', [CLIENT, SERVER, STRANGER]));
  // A policy closes only its own directions, of the pods that it selects, in its own namespace.
  expect(chain('egress', [sending()])).toEqual(open('saddr', [SERVER, STRANGER]));
  expect(chain('ingress', [sending()])).toEqual(open('daddr', [CLIENT, SERVER, STRANGER]));
});

test.each([
  [role('client'), [CLIENT]],
  [role('nobody'), []],
  [{ podSelector: {} }, [CLIENT, SERVER]],
  [{ namespaceSelector: {} }, [CLIENT, SERVER, STRANGER]],
  [{ namespaceSelector: {}, ...role('client') }, [CLIENT, STRANGER]],
  [{ namespaceSelector: { matchLabels: { team: 'b' } } }, [STRANGER]],
  [having('role', 'In', ['server', 'other']), [SERVER]],
  [having('tier', 'NotIn', ['back']), [CLIENT]],
  [having('tier', 'Exists'), [SERVER]],
  [having('tier', 'DoesNotExist'), [CLIENT]],
  [{ ipBlock: { cidr: '::/0' } }, []],
])('the peer %j is %j', (peer, addresses) => {
  expect(sent([sending({ to: [peer] })])).toEqual(addresses.map((address) => `ip daddr ${address}`));
  expect(received([receiving({ from: [peer] })])).toEqual(addresses.map((address) => `ip saddr ${address}`));
});

test.each([
  [{ protocol: 'UDP', port: 53 }, ['udp dport 53']],
  [{ protocol: 'TCP', port: 80, endPort: 90 }, ['tcp dport 80-90']],
  [{ protocol: 'TCP' }, ['meta l4proto tcp']],
  [{ protocol: 'TCP', port: 'web' }, [`ip daddr ${SERVER} tcp dport 8080`]],
  [{ protocol: 'UDP', port: 'web' }, []],
])('the port %j is %j', (port, matches) => {
  expect(sent([sending({ ports: [port] })])).toEqual(matches);
  expect(received([receiving({ ports: [port] })])).toEqual(matches);
});

test("a rule needs both its peer and its port, and a block's exceptions do not undo another policy", () => {
  const block = { ipBlock: { cidr: '0.0.0.0/0', except: ['10.0.0.0/8'] } };
  expect(
    sent([sending({ to: [block], ports: [{ port: 443 }] }), sending(), sending({ to: [role('server')] })]),
  ).toEqual(['ip daddr 0.0.0.0/0 ip daddr != 10.0.0.0/8 tcp dport 443', `ip daddr ${SERVER}`]);
});

test('an empty rule opens everything, and so does the switch', () => {
  expect(sent([sending()])).toEqual([]);
  expect(sent([sending(), sending({})])).toEqual(['']);
  expect(sent([sending()], { [SWITCH]: 'off' })).toEqual(['']);
});
