import { classifyAddress, normaliseAddress } from './addresses.ts';

// Google's metadata service, which may stand in for a cluster's DNS. Its IPv4 address is link-local.
const METADATA = 'fd20:ce::254';

/** Services may have public-looking addresses, so only what can be a metadata service is ruled out. */
export function mayBeService(address: string): boolean {
  return ['private', 'public'].includes(classifyAddress(address)) && normaliseAddress(address) !== METADATA;
}

/** None without a cluster's search list: the pod then has its node's resolvers, which may be anywhere. */
export function clusterResolvers(resolvConf: string): string[] {
  const lines = resolvConf.split('\n').map((line) => line.trim().split(/\s+/));
  const values = (key: string) => lines.flatMap(([first, ...rest]) => (first === key ? rest : []));
  return values('search').some((name) => name.startsWith('svc.')) ? values('nameserver').filter(mayBeService) : [];
}
