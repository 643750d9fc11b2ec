import { lookup } from 'node:dns/promises';
import { mkdirSync } from 'node:fs';
import { readExtras, writeExtras } from '../../config/extras.ts';
import { lockPath } from '../../config/paths.ts';
import { messageOf } from '../../errors.ts';
import { checkExposure } from '../../sandbox/exposure.ts';
import { knownSandboxes, writableBy } from '../../sandbox/record.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import { type Caller, findTarget, type SandboxOptions, type SandboxTarget } from '../../sandbox/target.ts';
import { audit, auditOrWarn, policyChange } from '../../supervision/audit/record.ts';
import { checkDestination, rulesAt } from '../../supervision/egress/inspect.ts';
import { writeAtomic } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import { checkNamespace, create, describeManifest, missingOf, parseAccount, requestToken, viewer } from './account.ts';
import { kubeconfig, type Route, readContext, routeTo } from './cluster.ts';
import { kubeconfigOf } from './integration.ts';
import { checkPlugin, hostKubectl, type Kubectl, withFlags } from './kubectl.ts';
import { holding, requireViewOnly } from './review.ts';

export interface KubeOptions extends SandboxOptions {
  context?: string;
  namespace?: string;
  serviceAccount?: string;
}

/** What a workspace's sandbox has been given. It holds no secret. */
export interface KubeAccess {
  workspace: string;
  context: string;
  server: string;
  namespace: string;
  serviceAccount: string;
  expires: string;
  /** What was added to the cluster. */
  created: string[];
}

/** Throws unless the user agrees to the objects being made. */
export type Consent = (context: string, objects: string[]) => Promise<void>;

/** Gives a workspace's sandbox a new view-only token, and a way to the API server for as long as that lasts. */
export async function refreshKube(caller: Caller, options: KubeOptions, consent: Consent): Promise<KubeAccess> {
  if (options.namespace !== undefined) checkNamespace(options.namespace);
  const target = findTarget(caller, options);
  const { place, files } = target;
  checkExposure(caller, target);
  // Broken settings should show before the cluster is changed.
  rulesAt(caller, target);
  const hostile = [place.workspace, ...knownSandboxes(caller.paths).flatMap(({ record }) => writableBy(record))];
  const kubectl = withFlags(hostKubectl(caller, hostile), '--request-timeout=30s');
  const context = await readContext(kubectl, options.context);
  if (context.plugin) checkPlugin(context.plugin, caller.env.PATH ?? '', hostile);
  const route = await routeTo(context.cluster, addressesOf);
  const user = withFlags(kubectl, `--context=${context.name}`);
  const namespace = options.namespace ?? context.namespace;

  const { account, manifests } =
    options.serviceAccount === undefined
      ? viewer(options.namespace)
      : { account: parseAccount(options.serviceAccount, namespace), manifests: [] };
  const missing = manifests.length > 0 ? await missingOf(user, manifests) : [];
  const created = missing.map(describeManifest);
  if (missing.length > 0) await consent(context.name, created);
  for (const manifest of missing) {
    await create(user, manifest);
    await auditOrWarn(
      caller,
      policyChange(`create ${describeManifest(manifest)} in ${context.name}`, 'kube', files.id),
    );
  }

  const serviceAccount = `${account.namespace}/${account.name}`;
  const { token, expires } = await requestToken(user, account);
  const config = kubeconfig(route, namespace, token);
  const nearest = [...new Set([namespace, account.namespace])];
  const namespaces = await namespacesOr(nearest, user, caller);
  await holding(kubectl, config, files.directory, (holder) =>
    requireViewOnly(holder, serviceAccount, nearest, namespaces),
  );

  const { server } = route.cluster;
  const until = new Date(expires).toISOString();
  await audit(caller.paths, policyChange(`view ${server} as ${serviceAccount} until ${until}`, 'kube', files.id));
  await handOver(caller, target, route, config, expires);
  return {
    workspace: place.workspace,
    context: context.name,
    server,
    namespace,
    serviceAccount,
    expires: until,
    created,
  };
}

/** Replaces the workspace's kubeconfig, and with it the way to the server that the last one named. */
async function handOver(caller: Caller, target: SandboxTarget, route: Route, config: string, expires: number) {
  const { paths, report } = caller;
  const { workspace } = target.place;
  await withLock(lockPath(paths, 'settings'), () => {
    const others = readExtras(paths, Date.now()).filter((extra) => !(extra.kube && extra.workspace === workspace));
    writeExtras(paths, [...others, { ...route.opening, workspace, expires, kube: true }]);
    mkdirSync(target.files.kube, { recursive: true, mode: 0o700 });
    writeAtomic(kubeconfigOf(target.files), config);
  });
  await applyEverywhere(paths, 'The way to the API server');
  const verdict = await checkDestination({ ...route.target, ssh: false }, rulesAt(caller, target).policy);
  if (!verdict.allowed) report.warn(`The sandbox cannot reach ${route.cluster.server}: ${verdict.reason}.`);
}

async function namespacesOr(known: string[], user: Kubectl, { report }: Caller): Promise<string[]> {
  try {
    const args = ['get', 'namespaces', '--output=jsonpath={.items[*].metadata.name}'];
    return (await user(args, 'Check that kubectl reaches the cluster.')).split(/\s+/).filter(Boolean);
  } catch (error) {
    if (!messageOf(error).includes('(Forbidden)')) throw error;
    report.warn(`You may not list namespaces, so the token's rights are checked only in ${known.join(' and ')}.`);
    return known;
  }
}

/** A name that only an upstream proxy can resolve has none. */
async function addressesOf(name: string): Promise<string[]> {
  return (await lookup(name, { all: true }).catch(() => [])).map(({ address }) => address);
}
