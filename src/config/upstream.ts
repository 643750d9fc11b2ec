import { LeaError } from '../errors.ts';
import type { HostEnvironment } from '../policy/environment.ts';
import { targetOfUrl } from '../policy/hosts.ts';
import type { ResolvedSettings } from './layers.ts';
import { expandReferences } from './references.ts';

/** The company's proxy, with any login that it needs. A secret, then. */
export function upstreamProxyUrl({ settings, sourceOf }: ResolvedSettings, env: HostEnvironment): URL | undefined {
  if (settings.egress.upstreamProxy === null) return undefined;
  const where = `egress.upstreamProxy (${sourceOf('egress.upstreamProxy').label})`;
  const text = expandReferences(settings.egress.upstreamProxy, env, where).trim();
  const whole = text.includes('://') ? text : `http://${text}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  if (url && /^https?:$/.test(url.protocol) && targetOfUrl(url)) return url;
  throw new LeaError(`${where} is not the URL of an HTTP proxy.`, 'Write it as http://[USER:PASSWORD@]HOST:PORT.');
}

/** The company's proxy, for lea's own downloads. It may hold a login, so it is never part of a plan. */
export interface DownloadProxy {
  url: URL;
  /** The hosts that are reached without it, as `no_proxy` lists them. */
  direct: string;
}

export function downloadProxy(resolved: ResolvedSettings, env: HostEnvironment): DownloadProxy | undefined {
  const url = upstreamProxyUrl(resolved, env);
  return url && { url, direct: ['localhost', '127.0.0.1', ...resolved.settings.egress.internalHosts].join(',') };
}
