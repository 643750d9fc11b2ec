import { spawn } from 'node:child_process';
import { createHash, randomInt } from 'node:crypto';
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { CA_FILE, certificateFor } from './certificates.ts';
import { CHECKOUT, exec, PUBLIC_ADDRESS } from './testbed.ts';

const OCI = 'application/vnd.oci.image';
const FEATURE = 'application/vnd.devcontainers';

/** A real registry on the far side, under the test CA. It holds one image, which is BusyBox and nothing else, and takes features. */
export async function startRegistry() {
  const directory = mkdtempSync('/var/tmp/lea-registry-');
  const port = randomInt(20_000, 30_000);
  const host = `registry.example:${port}`;
  const [pem, settings] = [join(directory, 'tls.pem'), join(directory, 'config.yaml')];
  writeFileSync(pem, certificateFor('registry.example'));
  const http = { addr: `${PUBLIC_ADDRESS}:${port}`, tls: { certificate: pem, key: pem } };
  writeFileSync(
    settings,
    JSON.stringify({ version: 0.1, storage: { filesystem: { rootdirectory: directory } }, http }),
  );
  const command = ['outside', 'docker-registry', 'serve', settings];
  const server = spawn(join(CHECKOUT, 'scripts/testbed'), command, { stdio: 'ignore' });
  onTestFinished(() => {
    server.kill('SIGKILL');
    rmSync(directory, { recursive: true });
  });
  const curl = (...args: string[]) => exec('curl', ['-fsS', '--cacert', CA_FILE, ...args]);
  await expect.poll(() => curl(`https://${host}/v2/`).catch(String)).toBe('{}');

  const repository = `https://${host}/v2/tiny`;
  const put = (url: string, type: string, data: Buffer | string) => {
    writeFileSync(join(directory, 'upload'), data);
    return curl('-T', join(directory, 'upload'), '-H', `Content-Type: ${type}`, url);
  };
  const pushBlob = async (mediaType: string, data: Buffer) => {
    const digest = `sha256:${createHash('sha256').update(data).digest('hex')}`;
    const location = await curl('-XPOST', '-w', '%header{location}', `${repository}/blobs/uploads/`);
    await put(`${location}&digest=${digest}`, 'application/octet-stream', data);
    return { mediaType, digest, size: data.length };
  };
  const layer = await pushBlob(`${OCI}.layer.v1.tar`, await busyboxLayer(join(directory, 'root')));
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  const facts = { architecture, os: 'linux', config: {}, rootfs: { type: 'layers', diff_ids: [layer.digest] } };
  const config = await pushBlob(`${OCI}.config.v1+json`, Buffer.from(JSON.stringify(facts)));
  const manifest = JSON.stringify({ schemaVersion: 2, config, layers: [layer] });
  await put(`${repository}/manifests/latest`, `${OCI}.manifest.v1+json`, manifest);

  /** Gives the reference of a dev container feature with these files. */
  const publishFeature = async (tag: string, files: Record<string, string>) => {
    const source = mkdtempSync(join(directory, 'feature-'));
    for (const [name, text] of Object.entries(files)) writeFileSync(join(source, name), text);
    await exec('tar', ['-cf', `${source}.tar`, '-C', source, '.']);
    const layers = [await pushBlob(`${FEATURE}.layer.v1+tar`, readFileSync(`${source}.tar`))];
    const feature = { schemaVersion: 2, config: await pushBlob(FEATURE, Buffer.from('{}')), layers };
    await put(`${repository}/manifests/${tag}`, `${OCI}.manifest.v1+json`, JSON.stringify(feature));
    return { reference: `${host}/tiny:${tag}`, url: `${repository}/blobs/${layers[0].digest}` };
  };

  return { host, image: `${host}/tiny`, publishFeature };
}

async function busyboxLayer(root: string): Promise<Buffer> {
  mkdirSync(join(root, 'bin'), { recursive: true });
  copyFileSync('/bin/busybox', join(root, 'bin/busybox'));
  await exec(join(root, 'bin/busybox'), ['--install', join(root, 'bin')]);
  await exec('tar', ['-cf', `${root}.tar`, '-C', root, 'bin']);
  return readFileSync(`${root}.tar`);
}
