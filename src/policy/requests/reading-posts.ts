import * as z from 'zod';
import presets from '../../../config/presets.json' with { type: 'json' };
import { isObject, parseJson } from '../api/json.ts';
import { isUnder } from '../hosts.ts';
import { matchesPath } from '../url-paths.ts';
import type { Handouts, Source } from './handouts.ts';
import type { Request } from './request.ts';
import { loginVendorOf } from './vendors.ts';

// The POSTs that are reads. Each body must have its protocol's grammar, and is sent as that type.

export interface ReadingPost {
  name: string;
  mostBytes: number;
  /** Gives the body to send, or nothing if it is not what such a request has. */
  check(body: Buffer): { type: string; body: Buffer } | undefined;
  source?: Source;
}

interface Preset {
  /** For each family of requests, the domains that take them. */
  reads?: Record<string, string[]>;
  /** The URLs that hand out tokens, each with the domain that those are for. */
  tokens?: Record<string, string>;
}

const PRESETS: Preset[] = Object.values(presets as Record<string, Preset & { hosts: string[] }>);
const TOKEN_URLS = PRESETS.flatMap(({ tokens = {} }) => Object.entries(tokens));
const MiB = 1024 ** 2;

const ID = '([0-9a-f]{40}|[0-9a-f]{64})';
const FETCH_LINE = new RegExp(
  `^(${[
    `(want|have|shallow|oid) ${ID}`,
    // The first line of the older protocol has the client's capabilities.
    `want ${ID}( [\\w=./():@+-]{1,80}){1,24} ?`,
    '(command|agent|object-format|session-id)=[\\w./():@+ -]{1,100}',
    '(ref-prefix|want-ref|deepen|deepen-since|deepen-not|filter|packfile-uris) [^\\0- ]{1,256}',
    '[a-z-]{1,20}',
  ].join('|')})\n?$`,
);

// Other members are left out, so that no second spelling of `operation` gets through.
const batchSchema = z.object({
  operation: z.enum(['download', 'upload']),
  objects: z.array(z.object({ oid: z.string().regex(/^[0-9a-f]{64}$/), size: z.number() })),
  transfers: z.array(z.string().max(40)).max(8).optional(),
  ref: z.object({ name: z.string().max(256) }).nullish(),
  hash_algo: z.string().max(20).optional(),
});

const FETCH: ReadingPost = {
  name: 'a git fetch',
  mostBytes: 16 * MiB,
  check: (body) => (isFetch(body) ? { type: 'application/x-git-upload-pack-request', body } : undefined),
};

export const LFS_BATCH = {
  name: 'a Git LFS download',
  mostBytes: MiB,
  check: (body) => {
    const batch = parseBatch(body);
    return batch?.operation === 'download' ? asJson(batch, 'application/vnd.git-lfs+json') : undefined;
  },
  source: { body: { kind: 'lfs' } },
} satisfies ReadingPost;

const AUDIT: ReadingPost = { name: 'an npm audit', mostBytes: 4 * MiB, check: checkAudit };

const BY_FAMILY: Record<string, Record<string, ReadingPost>> = {
  git: { '*/git-upload-pack': FETCH, '*/info/lfs/objects/batch': LFS_BATCH },
  npm: { '*/-/npm/v1/security/advisories/bulk': AUDIT },
  huggingface: { '/api/*/paths-info/*': fields('a listing of files', (name) => /^(paths|expand)$/.test(name), 64) },
};

/** A host of the user's may be of any family. `path` is resolved and spelt. */
export function readingPostOf(request: Request, path: string, isPreset: boolean, handouts: Handouts) {
  const { host } = request.target;
  const vendor = loginVendorOf(request, path);
  if (vendor) return { ...fields('a login', () => true), source: { body: { kind: 'login', vendor } } } as const;
  const source = tokenSourceOf(request, path, handouts);
  const isAnonymous = (name: string) => /^(grant_type|service|scope|client_id|access_type)$/.test(name);
  if (source) return { ...fields('a request for an anonymous token', isAnonymous), source };
  const takes = (family: string) =>
    !isPreset || PRESETS.some(({ reads }) => reads?.[family]?.some((domain) => isUnder(host, domain)));
  return (
    Object.entries(BY_FAMILY)
      // A forge's API takes any name for a file, and so for the end of a path.
      .flatMap(([family, posts]) =>
        takes(family) && !(family === 'git' && path.startsWith('/api/')) ? Object.entries(posts) : [],
      )
      .find(([pattern]) => matchesPath(pattern, path))?.[1]
  );
}

export function tokenSourceOf({ target, url }: Request, path: string, handouts: Handouts): Source | undefined {
  const listed = TOKEN_URLS.find(([pattern]) => {
    const at = pattern.indexOf('/');
    return isUnder(target.host, pattern.slice(0, at)) && matchesPath(pattern.slice(at), path);
  });
  const domain = listed?.[1] ?? handouts.registryOf(target, url);
  return domain === undefined ? undefined : { body: { kind: 'tokens', domain } };
}

export function parseBatch(body: Buffer): z.infer<typeof batchSchema> | undefined {
  return batchSchema.safeParse(parseJson(body.toString())).data;
}

function isFetch(body: Buffer): boolean {
  for (let at = 0; at < body.length; ) {
    const size = body.toString('latin1', at, at + 4);
    if (!/^[0-9a-f]{4}$/.test(size)) return false;
    // The sizes below four are markers.
    const end = at + Math.max(4, Number.parseInt(size, 16));
    if (end > body.length || (end > at + 4 && !FETCH_LINE.test(body.toString('latin1', at + 4, end)))) return false;
    at = end;
  }
  return true;
}

/** Packages' names, each with its versions. A version may also be the tag or the URL that it was installed by. */
function checkAudit(body: Buffer) {
  const packages = parseJson(body.toString());
  const isVersion = (version: unknown) =>
    version === null || (typeof version === 'string' && /^[!-~]{1,214}$/.test(version));
  const isSound = ([name, versions]: [string, unknown]) =>
    /^(@[\w.~-]{1,100}\/)?[\w.~-]{1,214}$/.test(name) && Array.isArray(versions) && versions.every(isVersion);
  return isObject(packages) && Object.entries(packages).every(isSound) ? asJson(packages) : undefined;
}

/** A small form, or a JSON object of plain values, as OAuth has them. */
function fields(name: string, isKnown: (field: string) => boolean, mostKiB = 8): ReadingPost {
  const check = (body: Buffer) => {
    const text = body.toString();
    const json = parseJson(text);
    const isForm = /^(\w+=[\w.~%*+:/-]*(&|$))*$/.test(text);
    const members = isObject(json) ? Object.entries(json) : isForm ? [...new URLSearchParams(text)] : undefined;
    const isPlain = (value: unknown) => Object(value) !== value;
    if (!members?.every(([field, value]) => isKnown(field) && [value].flat().every(isPlain))) return undefined;
    return isObject(json) ? asJson(json) : { type: 'application/x-www-form-urlencoded', body };
  };
  return { name, mostBytes: mostKiB * 1024, check };
}

function asJson(value: object, type = 'application/json') {
  return { type, body: Buffer.from(JSON.stringify(value)) };
}
