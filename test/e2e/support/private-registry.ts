import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { anyName } from './certificates.ts';
import { madeUpKey } from './provider.ts';
import { listenOutside, PRIVATE_ADDRESS } from './testbed.ts';

export const TAR = ['tar', 'czf', 'archive'];
export const ZIP = ['python3', '-m', 'zipfile', '-c', 'archive'];

const hash = (name: string, bytes: Buffer, encoding: 'hex' | 'base64') =>
  createHash(name).update(bytes).digest(encoding);

/**
 * A company's registries for npm, Python and cargo, with one package each. They demand a login on every request, each in
 * its tool's way, and keep their files outside the index's path.
 */
export async function startRegistries() {
  const token = madeUpKey();
  const logins = { npm: `Bearer ${token}`, pypi: `Basic ${btoa(`me:${token}`)}`, crates: token };
  const pages = new Map<string, string | Buffer>();
  /** The requests that had the login. */
  const served: string[] = [];
  const server = createServer(anyName(), ({ headers, method, url }, response) => {
    const name = headers.host.split('.')[0];
    if (headers.authorization !== logins[name]) return response.writeHead(401).end('{}');
    const page = `${name} ${decodeURIComponent(url)}`;
    served.push(`${method} ${page}`);
    if (method !== 'GET') return response.end('{}');
    const type = url.endsWith('/') ? 'text/html' : 'application/json';
    response.writeHead(pages.has(page) ? 200 : 404, { 'content-type': type }).end(pages.get(page));
  });
  const port = await listenOutside(server, PRIVATE_ADDRESS);
  onTestFinished(() => server.close().closeAllConnections());
  const [npm, pypi, crates] = Object.keys(logins).map((name) => `${name}.corp.example:${port}`);

  const manifest = { name: '@acme/lib', version: '1.0.0' };
  const tarball = pack(TAR, {
    'package/package.json': JSON.stringify(manifest),
    'package/index.js': 'console.log("private code")',
  });
  const dist = {
    tarball: `https://${npm}/files/lib-1.0.0.tgz`,
    integrity: `sha512-${hash('sha512', tarball, 'base64')}`,
  };
  const versions = { '1.0.0': { ...manifest, dist } };
  const time = { '1.0.0': '2020-01-01T00:00:00Z' };
  pages.set('npm /npm/@acme/lib', JSON.stringify({ ...manifest, 'dist-tags': { latest: '1.0.0' }, versions, time }));
  pages.set('npm /files/lib-1.0.0.tgz', tarball);

  const wheel = '/files/acme-1.0-py3-none-any.whl';
  pages.set('pypi /repo/simple/acme/', `<!DOCTYPE html><a href="${wheel}">${wheel.slice(7)}</a>`);
  pages.set(
    `pypi ${wheel}`,
    pack(ZIP, {
      'acme/__init__.py': 'print("private code")',
      'acme-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n',
      'acme-1.0.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
      'acme-1.0.dist-info/RECORD': '',
    }),
  );

  const crate = pack(TAR, {
    'acme-1.0.0/Cargo.toml': '[package]\nname = "acme"\nversion = "1.0.0"\nedition = "2021"\n',
    'acme-1.0.0/src/lib.rs': 'pub const WORDS: &str = "private code";',
  });
  const release = { name: 'acme', vers: '1.0.0', deps: [], features: {}, cksum: hash('sha256', crate, 'hex') };
  pages.set('crates /index/config.json', JSON.stringify({ dl: `https://${crates}/files`, 'auth-required': true }));
  pages.set('crates /index/ac/me/acme', JSON.stringify(release));
  pages.set('crates /files/acme/1.0.0/download', crate);

  /** The token in each spelling that could leak. */
  const secrets = [token, logins.pypi.slice('Basic '.length)];
  return { token, secrets, served, npm, pypi, crates, dist };
}

export function pack([program, ...args]: string[], files: Record<string, string>): Buffer {
  const cwd = mkdtempSync(join(tmpdir(), 'lea-package-'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  execFileSync(program, [...args, ...new Set(Object.keys(files).map((name) => name.split('/')[0]))], { cwd });
  const archive = readFileSync(join(cwd, 'archive'));
  rmSync(cwd, { recursive: true });
  return archive;
}
