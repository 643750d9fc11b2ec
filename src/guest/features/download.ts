import { createHash } from 'node:crypto';
import type { FeatureSource } from '../../policy/features.ts';

const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const LAYER = 'application/vnd.devcontainers.layer.v1+tar';
const DEADLINE_MS = 300_000;

/** A feature's archive. A registry is asked without a login. */
export async function download(source: FeatureSource): Promise<Buffer> {
  if (source.kind !== 'registry') return bodyOf(await get(source.name));
  const { host, repository, version } = source;
  const root = `https://${host}/v2/${repository}`;
  const headers: Record<string, string> = { accept: MANIFEST };
  let answer = await get(`${root}/manifests/${version}`, headers);
  if (answer.status === 401) {
    headers.authorization = `Bearer ${await tokenFor(answer, repository)}`;
    answer = await get(`${root}/manifests/${version}`, headers);
  }
  const manifest = await bodyOf(answer);
  if (version.startsWith('sha256:')) verify(manifest, version);
  const { layers = [] }: { layers?: { mediaType: string; digest: string }[] } = JSON.parse(String(manifest));
  const layer = layers.find(({ mediaType }) => mediaType === LAYER);
  if (!layer) throw new Error('it is not a dev container feature');
  return verify(await bodyOf(await get(`${root}/blobs/${layer.digest}`, { ...headers, accept: '*/*' })), layer.digest);
}

/** Registries such as ghcr.io want a token even for what is public, and give one to anybody. */
async function tokenFor({ headers }: Response, repository: string): Promise<string> {
  const challenge = headers.get('www-authenticate') ?? '';
  const field = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1];
  const realm = field('realm');
  if (!/^bearer /i.test(challenge) || !realm?.startsWith('https://')) throw new Error('its registry wants a login');
  const url = new URL(realm);
  url.searchParams.set('service', field('service') ?? url.host);
  url.searchParams.set('scope', `repository:${repository}:pull`);
  const { token, access_token } = JSON.parse(String(await bodyOf(await get(url.href))));
  return token ?? access_token;
}

function get(url: string, headers: Record<string, string> = {}): Promise<Response> {
  return fetch(url, { headers, signal: AbortSignal.timeout(DEADLINE_MS) }).catch((error) => {
    throw new Error(`${new URL(url).host} cannot be reached (${error.cause?.message ?? error.message})`);
  });
}

async function bodyOf(answer: Response): Promise<Buffer> {
  const { host, protocol } = new URL(answer.url);
  if (protocol !== 'https:') throw new Error(`it was redirected to ${host} without TLS`);
  if (!answer.ok) throw new Error(`${host} answered ${answer.status}, so it does not exist or is not public`);
  return Buffer.from(await answer.arrayBuffer());
}

function verify(content: Buffer, digest: string): Buffer {
  if (`sha256:${createHash('sha256').update(content).digest('hex')}` === digest) return content;
  throw new Error(`what its registry sent is not ${digest}`);
}
