import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parse, parseDocument, stringify } from 'yaml';
import { KUBE_PROGRAMS } from './cluster.ts';
import { CACHE, CHECKOUT, exec, INSTALLED, TESTBED, WORKSTATION_ADDRESS } from './testbed.ts';

const CLUSTER = join(TESTBED, 'cluster');
export const ADMIN_KUBECONFIG = join(CLUSTER, 'kubeconfig');
export const REGISTRY = `${WORKSTATION_ADDRESS}:5000/lea`;
export const API_PORT = 6443;
export const SWITCH = 'testbed.lea.dev/network-policy';
export const ACCOUNT = 'lea-user';

export const namespaceName = () => `lea-e2e-${randomBytes(4).toString('hex')}`;

/** As the cluster's admin. */
export async function kubectl(args: string[], input = ''): Promise<string> {
  const env = { KUBECONFIG: ADMIN_KUBECONFIG, KUBECACHEDIR: join(CLUSTER, 'cache') };
  const running = promisify(execFile)(join(KUBE_PROGRAMS, 'kubectl'), args, { env, maxBuffer: 2 ** 28 });
  running.child.stdin.on('error', () => {}).end(input);
  return (await running).stdout.trim();
}

export function createIn(namespace: string, items: object[]): Promise<string> {
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  return kubectl([`--namespace=${namespace}`, 'create', '--validate=false', '--filename=-'], list);
}

/** `ACCOUNT` has no rights there but those of the shipped Role. */
export async function createNamespace(namespace: string, enforced = true) {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted', [SWITCH]: enforced ? 'on' : 'off' };
  await createIn(namespace, [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: ACCOUNT } },
    parse(readFileSync(join(CHECKOUT, 'examples/kubernetes/role.yaml'), 'utf8')),
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      metadata: { name: 'lea' },
      roleRef: { kind: 'Role', name: 'lea' },
      subjects: [{ kind: 'ServiceAccount', name: ACCOUNT, namespace }],
    },
  ]);
  // No pod is admitted until the controller manager has made this account.
  await kubectl([`--namespace=${namespace}`, 'wait', '--for=create', 'serviceaccount/default']);
}

export function deleteNamespace(namespace: string): Promise<string> {
  return kubectl(['delete', `namespace/${namespace}`, '--wait=false', '--ignore-not-found']);
}

export function tokenFor(namespace: string): Promise<string> {
  return kubectl([`--namespace=${namespace}`, 'create', 'token', ACCOUNT, '--duration=24h']);
}

export function kubeconfigFor(namespace: string, token: string, port = API_PORT): string {
  const [{ cluster }] = parse(readFileSync(ADMIN_KUBECONFIG, 'utf8')).clusters;
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'testbed',
    contexts: [{ name: 'testbed', context: { cluster: 'testbed', user: ACCOUNT, namespace } }],
    clusters: [{ name: 'testbed', cluster: { ...cluster, server: `https://${WORKSTATION_ADDRESS}:${port}` } }],
    users: [{ name: ACCOUNT, user: { token } }],
  });
}

/** Adds `kubernetes.registry`, unless the settings have one of their own or cannot be read. */
export function withRegistry(config: string | object): string | object {
  const document = parseDocument(typeof config === 'string' ? config : stringify(config));
  if (document.errors.length > 0) return config;
  if (!document.hasIn(['kubernetes', 'registry'])) document.setIn(['kubernetes', 'registry'], REGISTRY);
  return String(document);
}

/** Of the agents, the image gets only Claude Code, which keeps it small. The node pulls it, so that no test waits for that. */
const PUBLISH = `set -e
  [ -e "$LEA_HOME/published" ] && exit
  mkdir -p "$LEA_HOME/state/agents"
  cp -alf "$1"/claude-[0-9]* "$LEA_HOME/state/agents"
  echo "kubernetes: { registry: '${REGISTRY}' }" >"$LEA_HOME/config.yaml"
  "$0" build --backend kubernetes
  for image in $(grep -o '${REGISTRY}/[^"]*' "$LEA_HOME/state/pushes.json"); do
    "$2" run "pull-$RANDOM" --image="$image" --restart=Never --rm --attach --pod-running-timeout=10m --command -- true
  done
  touch "$LEA_HOME/published"`;

/** Puts lea's images in the registry. The first to ask builds them, as one person does for a team. */
export async function publishImages() {
  const LEA_HOME = join(INSTALLED, 'builder');
  const words = [join(INSTALLED, 'dist/lea.cjs'), join(CACHE, 'agents/state/agents'), join(KUBE_PROGRAMS, 'kubectl')];
  const { PATH, DOCKER_HOST } = process.env;
  const env = { PATH, DOCKER_HOST, HOME: join(CACHE, 'home'), LEA_HOME, KUBECONFIG: ADMIN_KUBECONFIG };
  await exec('flock', [`${LEA_HOME}.lock`, 'bash', '-c', PUBLISH, ...words], { env, cwd: env.HOME });
}
