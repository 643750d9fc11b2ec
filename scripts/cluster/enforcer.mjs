// Keeps the node's nftables rules in step with the cluster's NetworkPolicies. Test equipment, in the place of Calico or Cilium.
import { execFileSync } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { watch } from './api.mjs';
import { ruleset } from './rules.mjs';

const SOCKET = '/run/enforcer.sock';
/** A file for each pod's network, so that a restart forgets none. */
const ADDRESSES = '/run/addresses';

const events = new EventEmitter().setMaxListeners(0);
const changed = () => events.emit('change');
const pods = await watch('/api/v1/pods', changed);
const namespaces = await watch('/api/v1/namespaces', changed);
const policies = await watch('/apis/networking.k8s.io/v1/networkpolicies', changed);

/** Answers `announce`: a line with the CNI's command, container and arguments, then the plugin's configuration. */
async function answer(request) {
  const [, command, container, args, configuration] = /^(\w+) (\w+) (.*)\n([\s\S]*)/.exec(request);
  const { prevResult = {} } = JSON.parse(configuration);
  if (command === 'DEL') rmSync(`${ADDRESSES}/${container}`, { force: true });
  if (command === 'ADD') {
    const [, uid] = /K8S_POD_UID=([\w-]+)/.exec(args);
    const signal = AbortSignal.timeout(20_000);
    while (!pods.has(uid)) await once(events, 'change', { signal });
    const [address] = prevResult.ips[0].address.split('/');
    writeFileSync(`${ADDRESSES}/${container}`, JSON.stringify({ uid, address }));
  }
  changed();
  await once(events, 'applied');
  return JSON.stringify(prevResult);
}

mkdirSync(ADDRESSES, { recursive: true });
rmSync(SOCKET, { force: true });
createServer({ allowHalfOpen: true }, (socket) => {
  const chunks = [];
  socket.on('data', (chunk) => chunks.push(chunk)).on('error', console.error);
  socket.on('end', async () => socket.end(await answer(chunks.join('')).catch(console.error)));
}).listen(SOCKET);

for (let inForce; ; ) {
  const input = ruleset({
    range: process.env.POD_RANGE,
    addresses: readdirSync(ADDRESSES).map((name) => JSON.parse(readFileSync(`${ADDRESSES}/${name}`, 'utf8'))),
    pods: [...pods.values()],
    namespaces: [...namespaces.values()],
    policies: [...policies.values()],
  });
  // Node's own pipe is a socket, which nft does not read.
  if (input !== inForce) {
    writeFileSync('/run/policies.nft', input);
    execFileSync('nft', ['-f', '/run/policies.nft']);
  }
  inForce = input;
  events.emit('applied');
  await once(events, 'change');
  // Changes that come together are applied together.
  await new Promise(setImmediate);
}
