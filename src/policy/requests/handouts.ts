import { isObject, parseJson } from '../api/json.ts';
import { formatAuthority, isUnder, type Target, targetOfUrl } from '../hosts.ts';
import { isRead } from '../request-rules.ts';
import { spellPath, splitUrl } from '../url-paths.ts';
import { credentialsInHeaders, credentialsInQuery, decode, fingerprint } from './credentials.ts';
import type { Call, Headers, Request } from './request.ts';
import type { VendorName } from './vendors.ts';

/** How far the answer to a request is believed. Anyone can publish a token, so most bodies hand out nothing. */
export interface Source {
  /** Its URLs may lead to hosts that are closed: it is GitHub's answer about a listed repository. */
  opens?: boolean;
  body?:
    | { kind: 'tokens'; domain: string }
    | { kind: 'lfs' }
    | { kind: 'contents' }
    | { kind: 'login'; vendor: VendorName };
}

const MOST_KEPT = 50_000;
/** Anything shorter could be in a request by chance, and is nobody's token. */
const SHORTEST_REPEAT = 8;
const MOST_LABELS = 16;
const LFS_METHODS = { download: 'GET', upload: 'PUT', verify: 'POST' };

/** The tokens, cookies and signed URLs that services have given this sandbox. Only their fingerprints are kept. */
export class Handouts {
  /** The oldest first. A realm's value is the registry that named it. */
  readonly #kept = new Map<string, string>();

  /** Tells the secrets that were handed out for a request's domain, or for its URL. */
  secretsFor(request: Request): (secret: string) => boolean {
    const domains = request.target.host.split('.').map((_label, at, labels) => labels.slice(at).join('.'));
    const scopes = [...domains.slice(-MOST_LABELS), linkOf(request)];
    return (secret) => scopes.some((scope) => this.#has('secret', scope, secret));
  }

  /** `opening` is for a URL that passes even where its host is closed. */
  standingOf(request: Request): 'signed' | 'opening' | undefined {
    const link = linkOf(request);
    if (this.#has('opening', link)) return 'opening';
    return this.#has('signed', link) ? 'signed' : undefined;
  }

  leadsTo(target: Target): boolean {
    return this.#has('host', formatAuthority(target));
  }

  /** The registry that has sent its clients to this URL for a token. */
  registryOf(target: Target, url: string): string | undefined {
    return this.#kept.get(keyOf('realm', formatAuthority(target), splitUrl(url)[0]));
  }

  takeHeaders(call: Call, source: Source, { location, ...headers }: Headers): void {
    const { target, secure } = call.endpoint;
    const base = `${secure ? 'https' : 'http'}://${formatAuthority(target)}${call.url}`;
    if (typeof location === 'string' && !repeats(location, call)) this.#keepUrl('GET', location, source, base);
    for (const cookie of [headers['set-cookie'] ?? []].flat()) {
      const domain = /;\s*domain=\.?([^;\s]+)/i.exec(cookie)?.[1]?.toLowerCase() ?? target.host;
      if (isUnder(target.host, domain)) this.#keep(['secret', domain, cookie.split(';')[0]?.trim() ?? '']);
    }
    const realm = parseUrl(/^bearer .*?realm="([^"]+)"/i.exec(String(headers['www-authenticate']))?.[1]);
    if (realm) this.#keep(['realm', formatAuthority(realm.target), realm.url.pathname], target.host);
  }

  takeBody(source: Source, text: string): void {
    const { body } = source;
    const root = parseJson(text);
    for (const [name, value] of membersOf(root)) {
      if (body?.kind === 'lfs' && Object.hasOwn(LFS_METHODS, name) && isObject(value)) {
        // Only the user's own repository may be given an upload.
        if (name === 'download' || source.opens) this.#keepAction(Reflect.get(LFS_METHODS, name), value, source);
      }
      if (typeof value !== 'string') continue;
      // Deeper down, an answer may repeat what a stranger wrote.
      const isToken = /^(access_?)?token$/i.test(name) && Object(root)[name] === value;
      if (body?.kind === 'tokens' && isToken) this.#keep(['secret', body.domain, value]);
      if (name === { tokens: 'url', contents: 'download_url' }[String(body?.kind)]) this.#keepUrl('GET', value, source);
    }
  }

  #keepAction(method: string, { href, header }: Record<string, unknown>, source: Source): void {
    const link = this.#keepUrl(method, String(href), source);
    if (!link || !isObject(header)) return;
    const headers = Object.fromEntries(Object.entries(header).map(([name, value]) => [name.toLowerCase(), `${value}`]));
    for (const { spellings } of credentialsInHeaders(headers)) this.#keep(['secret', link, spellings[0] ?? '']);
  }

  #keepUrl(method: string, text: string, { opens }: Source, base?: string): string | undefined {
    const { url, target } = parseUrl(text, base) ?? {};
    if (!url || !target) return undefined;
    const secure = url.protocol === 'https:';
    const isOpening = opens && secure;
    const link = linkOf({ method, target, secure, url: url.pathname + url.search });
    this.#keep([isOpening ? 'opening' : 'signed', link]);
    if (isOpening) this.#keep(['host', formatAuthority(target)]);
    return link;
  }

  #has(...parts: string[]): boolean {
    return this.#kept.has(keyOf(...parts));
  }

  #keep(parts: string[], value = ''): void {
    const key = keyOf(...parts);
    this.#kept.delete(key);
    this.#kept.set(key, value);
    if (this.#kept.size > MOST_KEPT) this.#kept.delete(this.#kept.keys().next().value as string);
  }
}

function keyOf(...parts: string[]): string {
  return fingerprint(JSON.stringify(parts));
}

/** Clients encode a URL anew before they follow it. */
function linkOf({ method, target, secure, url }: Pick<Request, 'method' | 'target' | 'secure' | 'url'>): string {
  const [path, query] = splitUrl(url);
  return fingerprint(
    JSON.stringify([
      isRead(method) || method,
      secure,
      formatAuthority(target),
      spellPath(path),
      [...new URLSearchParams(query)],
    ]),
  );
}

function parseUrl(text: string | undefined, base?: string): { url: URL; target: Target } | undefined {
  const url = text !== undefined && URL.canParse(text, base) ? new URL(text, base) : undefined;
  const target = url && /^https?:$/.test(url.protocol) ? targetOfUrl(url) : undefined;
  return url && target && { url, target };
}

/** A redirect that only gives back what the client sent has handed nothing out. */
function repeats(location: string, { url, headers }: Call): boolean {
  const sent = decode(decode(`${url} ${headers.referer}`));
  return credentialsInQuery(location).some(({ spellings }) =>
    spellings.some((secret) => secret.length >= SHORTEST_REPEAT && sent.includes(secret)),
  );
}

/** Every member of every object in a value. */
function* membersOf(root: unknown): Generator<[string, unknown]> {
  for (const pending = [root]; pending.length > 0; ) {
    const value = pending.pop();
    if (typeof value !== 'object' || value === null) continue;
    for (const member of Object.entries(value)) {
      yield member;
      pending.push(member[1]);
    }
  }
}
