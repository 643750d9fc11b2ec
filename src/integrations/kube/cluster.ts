import { stringify } from 'yaml';
import * as z from 'zod';
import { entryProblem } from '../../config/entries.ts';
import type { Listed } from '../../config/list-edits.ts';
import { LeaError } from '../../errors.ts';
import { formatAuthority, isAddress, normaliseHost, type Target, targetOfUrl } from '../../policy/hosts.ts';
import { HOST_LOOPBACK } from '../../policy/rules.ts';
import { type Kubectl, parseAnswer } from './kubectl.ts';

const clusterSchema = z.object({
  server: z.string(),
  'certificate-authority-data': z.string().optional(),
  'tls-server-name': z.string().optional(),
  'insecure-skip-tls-verify': z.boolean().optional(),
  'proxy-url': z.string().optional(),
});
const userSchema = z.object({ exec: z.object({ command: z.string() }).nullish() });
const viewSchema = z.object({
  clusters: z.tuple([z.object({ cluster: clusterSchema })]),
  contexts: z.tuple([z.object({ name: z.string(), context: z.object({ namespace: z.string().optional() }) })]),
  users: z.array(z.object({ user: userSchema })).nullish(),
});

export type Cluster = z.infer<typeof clusterSchema>;

/** How a sandbox reaches an API server. */
export interface Route {
  cluster: Pick<Cluster, 'server' | 'certificate-authority-data' | 'tls-server-name'>;
  opening: Listed;
  /** What the proxy is asked for. */
  target: Target;
}

// k3d gives its server as 0.0.0.0.
const THIS_HOST = ['localhost', '127.0.0.1', '::1', '0.0.0.0'];

/** Reads one of the user's contexts. This runs no credential plugin, and asks the cluster nothing. */
export async function readContext(kubectl: Kubectl, name: string | undefined) {
  const args = ['config', 'view', '--minify', '--flatten', '--output=json', ...(name ? [`--context=${name}`] : [])];
  const answer = await kubectl(args, 'Give --context one of those in: kubectl config get-contexts');
  const { clusters, contexts, users } = parseAnswer(answer, viewSchema);
  const plugin = users?.[0]?.user.exec?.command;
  return { name: contexts[0].name, namespace: contexts[0].context.namespace || 'default', plugin, ...clusters[0] };
}

export async function routeTo(cluster: Cluster, resolve: (name: string) => Promise<string[]>): Promise<Route> {
  const url = URL.canParse(cluster.server) ? new URL(cluster.server) : undefined;
  const target = url && targetOfUrl(url);
  if (url?.protocol !== 'https:' || !target || cluster['insecure-skip-tls-verify']) {
    const fix = 'In your kubeconfig, give it an https:// server and a certificate authority that kubectl checks.';
    throw new LeaError('The connection to this cluster is not verified, so a token could be stolen on the way.', fix);
  }
  if (cluster['proxy-url']) {
    const fix = 'Use a context without one. A sandbox goes through egress.upstreamProxy, if you set that.';
    throw new LeaError('This cluster is reached through a proxy-url, which a sandbox cannot use.', fix);
  }
  const { host, port } = target;
  const serverName = cluster['tls-server-name'];
  // Built from its parts, since a URL can hold a password.
  const at = (authority: string, name: string | undefined) => ({
    server: `https://${authority}${url.pathname.replace(/\/$/, '')}`,
    'certificate-authority-data': cluster['certificate-authority-data'],
    'tls-server-name': name,
  });

  // Docker Desktop gives its server a name that leads to the loopback.
  const addresses = isAddress(host) || host === 'localhost' ? [host] : await resolve(host);
  if (addresses.length > 0 && addresses.every((address) => THIS_HOST.includes(address))) {
    return {
      cluster: at(
        formatAuthority({ host: addresses.includes('::1') ? 'localhost' : '127.0.0.1', port }),
        serverName ?? host,
      ),
      opening: { list: 'hostPorts', entry: String(port) },
      target: { host: HOST_LOOPBACK, port },
    };
  }
  const entry = formatAuthority(target);
  if (entryProblem('internalHosts', entry)) {
    throw new LeaError(
      `The API server is given as ${host}, and the only addresses that a sandbox may dial are private IPv4 ones.`,
      'In your kubeconfig, give the server by a name that is in its certificate.',
    );
  }
  if (serverName && !isAddress(host) && normaliseHost(serverName) !== host) {
    throw new LeaError(
      `The tls-server-name is ${serverName}, and a sandbox's connection to ${host} may name no other host.`,
      'In your kubeconfig, give the server by that name, or by its private address.',
    );
  }
  return { cluster: at(entry, serverName), opening: { list: 'internalHosts', entry }, target };
}

export function kubeconfig({ cluster }: Route, namespace: string, token: string): string {
  const name = 'lea';
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    users: [{ name, user: { token } }],
  };
  // kubectl reads YAML 1.1, in which a namespace called `no` is a boolean.
  return stringify(config, { version: '1.1', lineWidth: 0 });
}
