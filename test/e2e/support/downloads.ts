import { createHash } from 'node:crypto';
import { chownSync, existsSync, mkdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { ensureStocked } from '../../../src/agents/store.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { MISE } from '../../../src/integrations/versions/managers.ts';
import { sendJson, startInternet } from './internet.ts';
import { CACHE, exec, TESTBED } from './testbed.ts';
import type { World } from './world.ts';

/* The makers' download sites, with conda-forge's builds and npm's packages in place of their archives. */

export const NODE = '16.20.2';
export const PYTHON = '3.10.22';

const MADE = join(CACHE, 'downloads');
const CPU = process.arch === 'x64' ? 'x86_64' : 'aarch64';
const NODE_NAME = `node-v${NODE}-linux-${process.arch}`;
const PYTHON_FILE = `cpython-${PYTHON}+20260101-${CPU}-unknown-linux-gnu-install_only_stripped.tar.gz`;
const PACKAGES = { pnpm: '8.15.9', yarn: '1.22.19', '@yarnpkg/cli-dist': '3.8.7' };

export const hashOf = (algorithm: string, bytes: Buffer) => createHash(algorithm).update(bytes).digest('hex');
export const goVersion = () => /go(\S+)/.exec(readFileSync(join(TESTBED, 'clients/go/VERSION'), 'utf8'))[1];

/** An archive and its checksum are asked for at once. */
const making = new Map<string, Promise<unknown>>();

async function cached(name: string, make: (file: string) => Promise<unknown>): Promise<Buffer> {
  const file = join(MADE, name);
  const draft = `${file}.${process.pid}`;
  mkdirSync(MADE, { recursive: true });
  if (!existsSync(file) && !making.has(name))
    making.set(
      name,
      make(draft).then(() => renameSync(draft, file)),
    );
  await making.get(name);
  return readFileSync(file);
}

function archive(name: string, top: string, directory: string, more: string[]): Promise<Buffer> {
  const flags = ['-I', 'gzip -1', '-C', join(TESTBED, directory), `--transform=s,^,${top}/,S`];
  return cached(name, (file) => exec('tar', ['-cf', file, ...flags, ...more]));
}

export function packed(name: string): Promise<Buffer> {
  return cached(`${name.replace('/', '-')}-${PACKAGES[name]}`, async (file) => {
    const made = await exec('npm', ['pack', '--silent', `${name}@${PACKAGES[name]}`], { cwd: MADE });
    renameSync(join(MADE, made), file);
  });
}

const node = () => archive(NODE_NAME, NODE_NAME, 'clients-nodejs', ['--exclude=libstdc++*', 'bin', 'lib']);
const python = () => archive(PYTHON_FILE, 'python', 'clients-python', ['bin', 'lib']);
const go = () => archive(`go${goVersion()}`, 'go', 'clients/go', ['-h', 'bin', 'go.env', 'VERSION', 'pkg/tool']);

async function answer(host: string, path: string): Promise<Buffer | string | object | undefined> {
  const goFile = `dl.google.com/go/go${goVersion()}.linux-${process.arch === 'x64' ? 'amd64' : 'arm64'}.tar.gz`;
  const files = {
    'nodejs.org/dist/index.json': () => [{ version: `v${NODE}`, date: '2023-08-08', files: [], lts: 'Gallium' }],
    [`nodejs.org/dist/v${NODE}/${NODE_NAME}.tar.gz`]: node,
    [`nodejs.org/dist/v${NODE}/SHASUMS256.txt`]: async () => `${hashOf('sha256', await node())}  ${NODE_NAME}.tar.gz\n`,
    [`mise-versions.jdx.dev/tools/python-precompiled-${CPU}-unknown-linux-gnu.gz`]: () => gzipSync(`${PYTHON_FILE}\n`),
    [`github.com/astral-sh/python-build-standalone/releases/download/20260101/${PYTHON_FILE}`]: python,
    'github.com/golang/go/info/refs?service=git-upload-pack': () => `${'1'.repeat(40)}\trefs/tags/go${goVersion()}\n`,
    [goFile]: go,
    [`${goFile}.sha256`]: async () => hashOf('sha256', await go()),
  };
  for (const [name, version] of host.endsWith('.npmjs.org') ? Object.entries(PACKAGES) : []) {
    const tarball = `${host}/${name}/-/${version}.tgz`;
    files[tarball] = () => packed(name);
    files[`${host}/${name}`] = () => ({
      name,
      versions: { [version]: { name, version, dist: { tarball: `https://${tarball}` } } },
    });
  }
  return files[host + path]?.();
}

export function startDownloads() {
  return startInternet(async ({ host, url }, response) => {
    const found = await answer(host, decodeURIComponent(url));
    if (found === undefined) response.writeHead(404).end();
    else if (typeof found === 'string' || Buffer.isBuffer(found)) response.end(found);
    else sendJson(response, found);
  });
}

/** Puts mise in a world's store, since its npm would ask the far side for it. */
export async function stockMise(world: World) {
  const paths = findPaths({ HOME: MADE, LEA_HOME: join(MADE, 'lea') }, '/');
  const report = { note() {}, warn() {} };
  await ensureStocked({ paths, report, env: process.env, authorities: [], proxy: undefined }, MISE, '/nowhere');
  await exec('cp', ['-al', join(paths.state, 'agents'), world.state]);
  chownSync(join(world.state, 'agents'), world.user.uid, world.user.gid);
}
