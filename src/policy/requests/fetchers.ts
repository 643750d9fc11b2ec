import { isObject } from '../api/json.ts';
import { decideEgress } from '../egress.ts';
import { normaliseHost } from '../hosts.ts';
import type { EgressPolicy } from '../rules.ts';
import { resolvePath, spellPath, splitUrl } from '../url-paths.ts';
import { refuseWrite } from './read-only.ts';
import type { Decision, Facts, Passage } from './request.ts';

// Hosts of presets that fetch what a read names. By way of one, a URL would carry its bytes to anyone's server.

const GO = { proxy: 'proxy.golang.org', checksums: 'sum.golang.org', cachedOnly: '/cached-only' };
/** On any other host of a preset, a stranger's page could send Go on to the stranger's server. */
const GO_ORIGINS = ['github.com', 'gitlab.com', 'golang.org', 'google.golang.org'];
/** GitHub's relay of images, and Go's playgrounds, whose programs can import from anywhere. No tool needs them. */
const RELAYS = ['camo.githubusercontent.com', 'play.golang.org', 'gotipplay.golang.org'];

/** A read that has passed, in a form that leads its host to no server which the sandbox could not reach itself. */
export function withoutFetching(read: Passage, egress: EgressPolicy, facts: Facts): Decision {
  const { target } = read.endpoint;
  const refuse = (reason: string) => refuseWrite({ ...read, target }, reason);
  if (RELAYS.includes(target.host)) return refuse('the host fetches from other servers for its callers');
  if (target.host !== GO.proxy && target.host !== GO.checksums) return read;

  const [written] = splitUrl(read.url);
  if (resolvePath(written) !== written) return refuse('its path could be read in more than one way');
  const path = spellPath(written).replace(/^\/cached-only(?=\/)/, '');
  const ofChecksums = target.host === GO.checksums ? path : /^\/sumdb\/[^/]+(\/.*)/.exec(path)?.[1];
  if (ofChecksums === undefined) {
    const isAsIs = mayFetch(path, egress) || written.startsWith(`${GO.cachedOnly}/`);
    return isAsIs ? read : { ...read, rule: `${read.rule}, from its cache`, url: GO.cachedOnly + read.url };
  }

  // The database fetches a module that it does not know, and has no such switch. So the proxy is asked first.
  if (/^\/(latest|supported|tile\/[\w./]+)?$/.test(ofChecksums)) return read;
  const [, module, version] = /^\/lookup(\/[^@]+)@([^/@]+)$/.exec(ofChecksums) ?? [];
  if (module !== undefined && mayFetch(module, egress)) return read;
  const proxy = { host: GO.proxy, port: 443 };
  if (module !== undefined && !facts.answer && decideEgress(proxy, egress).allowed) {
    const endpoint = { target: proxy, secure: true, reach: 'public' } as const;
    const url = `${GO.cachedOnly}${module}/@v/${version}.info`;
    return { needs: 'answer', call: { endpoint, method: 'GET', url, headers: {} } };
  }
  const info = facts.answer?.value;
  if (isObject(info) && typeof info.Version === 'string') return read;
  const refusal = refuse("Go's module proxy does not have this module, and the host would fetch it from its origin");
  const [, origin = ''] = module?.split('/') ?? [];
  return normaliseHost(origin) === origin ? { ...refusal, fix: `lea egress allow ${origin} --read-only` } : refusal;
}

/** `path` begins with a module's. */
function mayFetch(path: string, egress: EgressPolicy): boolean {
  const [, host = ''] = path.split('/');
  if (normaliseHost(host) !== host) return false;
  const verdict = decideEgress({ host, port: 443 }, egress);
  if (GO_ORIGINS.includes(host)) return verdict.allowed || verdict.code === 'not-listed';
  return verdict.allowed && verdict.reach === 'public' && !verdict.isPreset && verdict.access !== 'rules';
}
