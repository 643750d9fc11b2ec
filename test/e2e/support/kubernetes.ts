import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { parse, parseDocument, stringify } from 'yaml';
import { KUBE_PROGRAMS } from './cluster.ts';
import { Link } from './link.ts';
import { CACHE, CHECKOUT, exec, INSTALLED, TESTBED, WORKSTATION_ADDRESS } from './testbed.ts';
import { World, type WorldOptions } from './world.ts';

const CLUSTER = join(TESTBED, 'cluster');
export const ADMIN_KUBECONFIG = join(CLUSTER, 'kubeconfig');
export const REGISTRY = `${WORKSTATION_ADDRESS}:5000/lea`;
/** It sleeps, unless it is given a command, and its user is not root. */
export const BUSYBOX = `${WORKSTATION_ADDRESS}:5000/busybox`;
const API_PORT = 6443;
const SWITCH = 'testbed.lea.dev/network-policy';
const ACCOUNT = 'lea-user';

export interface ClusterWorldOptions extends WorldOptions {
  /** Whether NetworkPolicies have any effect in its namespace. */
  enforced?: boolean;
  /** Its user reaches the API server through `link`. */
  relayed?: boolean;
}

async function kubectl(args: string[], input = ''): Promise<string> {
  const env = { KUBECONFIG: ADMIN_KUBECONFIG, KUBECACHEDIR: join(CLUSTER, 'cache') };
  const running = promisify(execFile)(join(KUBE_PROGRAMS, 'kubectl'), args, { env, maxBuffer: 2 ** 28 });
  running.child.stdin.on('error', () => {}).end(input);
  return (await running).stdout.trim();
}

/** A world whose user has a namespace on the testbed's cluster, and no rights there but those of the shipped Role. */
export class ClusterWorld extends World {
  readonly kubeconfig = join(this.home, '.kube/config');
  readonly namespace: string;
  /** Only in a relayed world. */
  readonly link: Link;
  readonly #port: number;
  /** A token lasts as long as the account that it is for. */
  #token: string;

  constructor(options: WorldOptions, namespace: string, port: number, link?: Link) {
    super({ ...options, backend: 'kubernetes', config: options.config ?? {} });
    this.namespace = namespace;
    this.link = link;
    this.#port = port;
  }

  /** Adds `kubernetes.registry`, unless the settings have one of their own. */
  override configure(config: string | object): string {
    const document = parseDocument(typeof config === 'string' ? config : stringify(config));
    if (document.errors.length > 0) return super.configure(config);
    if (!document.hasIn(['kubernetes', 'registry'])) document.setIn(['kubernetes', 'registry'], REGISTRY);
    return super.configure(String(document));
  }

  /** As the cluster's admin, in this world's namespace. */
  kubectl(...args: string[]): Promise<string> {
    return kubectl([`--namespace=${this.namespace}`, ...args]);
  }

  /** Creates objects as the cluster's admin, in order. */
  create(...items: object[]): Promise<string> {
    const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    return kubectl([`--namespace=${this.namespace}`, 'create', '--validate=false', '--filename=-'], list);
  }

  /** As draining its node does. `pod` is as `kubectl get -o name` gives it. */
  async evict(pod: string) {
    const name = pod.replace('pod/', '');
    const eviction = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
    await kubectl(['create', `--raw=/api/v1/namespaces/${this.namespace}/pods/${name}/eviction`, '-f', '-'], eviction);
  }

  /** Switches the enforcement of NetworkPolicies in this namespace. It takes a moment for pods that already run. */
  async enforce(isOn: boolean) {
    await this.kubectl('label', '--overwrite', `namespace/${this.namespace}`, `${SWITCH}=${isOn ? 'on' : 'off'}`);
  }

  /** Puts a fresh token in the user's kubeconfig, as logging in again does. */
  async renewToken() {
    this.#token = await this.kubectl('create', 'token', ACCOUNT, '--duration=24h');
    const [{ cluster }] = parse(readFileSync(ADMIN_KUBECONFIG, 'utf8')).clusters;
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'testbed',
      contexts: [{ name: 'testbed', context: { cluster: 'testbed', user: ACCOUNT, namespace: this.namespace } }],
      clusters: [{ name: 'testbed', cluster: { ...cluster, server: `https://${WORKSTATION_ADDRESS}:${this.#port}` } }],
      users: [{ name: ACCOUNT, user: { token: this.#token } }],
    };
    this.write(this.kubeconfig, stringify(config), 0o600);
  }

  /** Revokes the user's tokens so far. The API server remembers a good token for ten seconds, which this waits out. */
  async revokeToken() {
    await this.kubectl('delete', `serviceaccount/${ACCOUNT}`);
    await this.kubectl('create', 'serviceaccount', ACCOUNT);
    const ask = () => kubectl([`--token=${this.#token}`, 'get', '--raw=/api']).catch(({ stderr }) => stderr);
    await expect.poll(ask, { interval: 500 }).toContain('You must be logged in');
  }
}

/** A world in which lea's images are in the registry. The first to ask builds them, as one person does for a team. */
export async function taskWorld(options: ClusterWorldOptions = {}) {
  const config = join(INSTALLED, 'cluster.yaml');
  const build = `[ -e "$0.built" ] || { echo "kubernetes: { registry: '${REGISTRY}' }" >"$0" && "$@" && touch "$0.built"; }`;
  const lea = [join(INSTALLED, 'dist/lea.cjs'), 'build', '--backend', 'kubernetes', '--config', config];
  const { PATH, DOCKER_HOST } = process.env;
  const env = {
    PATH,
    DOCKER_HOST,
    HOME: join(CACHE, 'home'),
    LEA_HOME: join(CACHE, 'agents'),
    KUBECONFIG: ADMIN_KUBECONFIG,
  };
  await exec('flock', [`${config}.lock`, 'sh', '-c', build, config, ...lea], { env, cwd: env.HOME });
  const world = await clusterWorld(options);
  await world.onHost('git init -q -b main && git config user.name Tester && git config user.email tester@example.org');
  world.write('README.md', 'hello\n');
  await world.onHost('git add . && git commit -qm first');
  return world;
}

export async function clusterWorld({ enforced = true, relayed, ...options }: ClusterWorldOptions = {}) {
  const namespace = `lea-e2e-${randomBytes(4).toString('hex')}`;
  const link = relayed ? new Link(WORKSTATION_ADDRESS, API_PORT) : undefined;
  // These hooks run last first: the link is mended, the world stops its sandboxes, and then the namespace goes.
  onTestFinished(async () => {
    link?.close();
    await kubectl(['delete', `namespace/${namespace}`, '--wait=false', '--ignore-not-found']);
  }, 60_000);
  const world = new ClusterWorld(options, namespace, (await link?.listen(WORKSTATION_ADDRESS)) ?? API_PORT, link);
  onTestFinished(() => link?.restore());

  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted', [SWITCH]: enforced ? 'on' : 'off' };
  await world.create(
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
  );
  // No pod is admitted until the controller manager has made this account.
  await Promise.all([world.renewToken(), world.kubectl('wait', '--for=create', 'serviceaccount/default')]);
  return world;
}
