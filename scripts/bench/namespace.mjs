import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { CHECKOUT, exec } from './lab.mjs';

export const KUBECTL = `${process.env.TESTBED}/kube/bin/kubectl`;
export const REGISTRY = '10.77.0.2:5000/bench';
const CLUSTER = `${process.env.TESTBED}/cluster`;
const ACCOUNT = 'lea-user';

/** A restricted namespace on the testbed's cluster, in which the lab's user has the shipped Role. */
export async function makeNamespace(lab) {
  const namespace = `lea-bench-${randomBytes(4).toString('hex')}`;
  const env = { KUBECONFIG: `${CLUSTER}/kubeconfig`, KUBECACHEDIR: `${CLUSTER}/cache` };
  const kubectl = (...args) => exec(KUBECTL, [`--namespace=${namespace}`, ...args], { env });

  await kubectl('create', 'namespace', namespace);
  lab.atClose(() => kubectl('delete', 'namespace', namespace, '--wait=false'));
  // While the cluster still answers.
  lab.atClose(() => lab.lea(['stop', '--all']));
  await kubectl('label', 'namespace', namespace, 'pod-security.kubernetes.io/enforce=restricted');
  await kubectl('create', 'serviceaccount', ACCOUNT);
  await kubectl('create', '--validate=false', `--filename=${CHECKOUT}/examples/kubernetes/role.yaml`);
  // The peer needs this, and lea does not.
  await kubectl('create', 'role', 'peer', '--verb=get,create', '--resource=pods/attach');
  for (const role of ['lea', 'peer'])
    await kubectl('create', 'rolebinding', role, `--role=${role}`, `--serviceaccount=${namespace}:${ACCOUNT}`);
  await kubectl('wait', '--for=create', 'serviceaccount/default');
  const token = await kubectl('create', 'token', ACCOUNT);

  /** Takes a kubeconfig's entry for a cluster. */
  const connectTo = (cluster) => {
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'testbed',
      contexts: [{ name: 'testbed', context: { cluster: 'testbed', user: ACCOUNT, namespace } }],
      clusters: [{ name: 'testbed', cluster }],
      users: [{ name: ACCOUNT, user: { token } }],
    };
    const path = join(lab.home, '.kube/config');
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, JSON.stringify(config), { mode: 0o600 });
    lab.own(dirname(path));
  };
  const [{ cluster }] = parse(readFileSync(env.KUBECONFIG, 'utf8')).clusters;
  connectTo(cluster);
  return { kubectl, cluster, connectTo };
}
