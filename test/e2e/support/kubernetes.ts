import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { Link } from './link.ts';
import {
  ACCOUNT,
  ADMIN_KUBECONFIG,
  API_PORT,
  createIn,
  createNamespace,
  deleteNamespace,
  kubeconfigFor,
  kubectl,
  namespaceName,
  publishImages,
  REGISTRY,
  SWITCH,
  tokenFor,
  withRegistry,
} from './namespace.ts';
import { WORKSTATION_ADDRESS } from './testbed.ts';
import { World, type WorldOptions } from './world.ts';

export { ADMIN_KUBECONFIG, REGISTRY };
/** It sleeps, unless it is given a command, and its user is not root. */
export const BUSYBOX = `${WORKSTATION_ADDRESS}:5000/busybox`;

export interface ClusterWorldOptions extends WorldOptions {
  /** Whether NetworkPolicies have any effect in its namespace. */
  enforced?: boolean;
  /** Its user reaches the API server through `link`. */
  relayed?: boolean;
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
    // Its tests name their own tasks.
    super({ ...options, env: { LEA_BACKEND: 'kubernetes', ...options.env }, config: options.config ?? {} });
    this.namespace = namespace;
    this.link = link;
    this.#port = port;
  }

  /** Adds `kubernetes.registry`, unless the settings have one of their own. */
  override configure(config: string | object): string {
    return super.configure(withRegistry(config));
  }

  /** As the cluster's admin, in this world's namespace. */
  kubectl(...args: string[]): Promise<string> {
    return kubectl([`--namespace=${this.namespace}`, ...args]);
  }

  /** Creates objects as the cluster's admin, in order. */
  create(...items: object[]): Promise<string> {
    return createIn(this.namespace, items);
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
    this.#token = await tokenFor(this.namespace);
    this.write(this.kubeconfig, kubeconfigFor(this.namespace, this.#token, this.#port), 0o600);
  }

  /** Revokes the user's tokens so far. The API server remembers a good token for ten seconds, which this waits out. */
  async revokeToken() {
    await this.kubectl('delete', `serviceaccount/${ACCOUNT}`);
    await this.kubectl('create', 'serviceaccount', ACCOUNT);
    const ask = () => kubectl([`--token=${this.#token}`, 'get', '--raw=/api']).catch(({ stderr }) => stderr);
    await expect.poll(ask, { interval: 500 }).toContain('You must be logged in');
  }
}

/** A world in which lea's images are in the registry. */
export async function taskWorld(options: ClusterWorldOptions = {}) {
  await publishImages();
  const world = await clusterWorld(options);
  await world.onHost('git init -q -b main && git config user.name Tester && git config user.email tester@example.org');
  world.write('README.md', 'hello\n');
  await world.onHost('git add . && git commit -qm first');
  return world;
}

export async function clusterWorld({ enforced = true, relayed, ...options }: ClusterWorldOptions = {}) {
  const namespace = namespaceName();
  const link = relayed ? new Link(WORKSTATION_ADDRESS, API_PORT) : undefined;
  // These hooks run last first: the link is mended, the world stops its sandboxes, and then the namespace goes.
  onTestFinished(async () => {
    link?.close();
    await deleteNamespace(namespace);
  }, 60_000);
  const world = new ClusterWorld(options, namespace, (await link?.listen(WORKSTATION_ADDRESS)) ?? API_PORT, link);
  onTestFinished(() => link?.restore());

  await createNamespace(namespace, enforced);
  await world.renewToken();
  return world;
}
