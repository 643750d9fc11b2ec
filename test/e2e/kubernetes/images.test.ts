import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { imagesFor, publishImages } from '../../../src/backends/kubernetes/images.ts';
import { KUBERNETES_DEFAULTS } from '../../../src/config/kubernetes.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { INSIDE } from '../../../src/policy/inside.ts';
import { POD } from '../../../src/protocol/pods.ts';
import { digest } from '../../../src/system/digest.ts';
import { scratch } from '../../unit/support/files.ts';
import { planFrom } from '../../unit/support/plan.ts';
import { docker, exec, WORKSTATION_ADDRESS } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';

/** Over plain HTTP, which the engine accepts on the loopback alone. It wants the login ann:made-up. */
async function startRegistry(address: string): Promise<string> {
  const hash = await exec('perl', ['-e', `print crypt('made-up', '$2b$04$${'a'.repeat(21)}e')`]);
  const directory = scratch({ htpasswd: `ann:${hash}\n` });
  const host = `${address}:${randomInt(20_000, 30_000)}`;
  const auth = { htpasswd: { realm: 'test', path: join(directory, 'htpasswd') } };
  const settings = { version: 0.1, storage: { filesystem: { rootdirectory: directory } }, http: { addr: host }, auth };
  writeFileSync(join(directory, 'config.yaml'), JSON.stringify(settings));
  const server = spawn('docker-registry', ['serve', join(directory, 'config.yaml')], { stdio: 'ignore' });
  onTestFinished(() => void server.kill('SIGKILL'));
  await expect.poll(() => fetch(`http://${host}/v2/`).then(({ status }) => status, String)).toBe(401);
  return host;
}

function publisher(registry: string, password?: string) {
  const auths = password ? { [registry]: { auth: Buffer.from(`ann:${password}`).toString('base64') } } : {};
  const home = scratch({
    '.docker/config.json': JSON.stringify({ auths }),
    'lea/state/agents/tool/run': '#!/bin/sh\necho stocked',
  });
  const env = { HOME: home, LEA_HOME: join(home, 'lea'), DOCKER_HOST: process.env.DOCKER_HOST };
  const paths = findPaths(env, '/');
  const plan = { ...planFrom('', { authorities: [] }), cluster: { ...KUBERNETES_DEFAULTS, registry } };
  const said: string[] = [];
  const report = { note: (text) => said.push(text), warn: (text) => said.push(text) };
  return {
    ...{ home, paths, plan, said },
    publish: () => publishImages(plan, ['tool'], { env, paths, report }, undefined),
    copies: () => docker('images', '-aq', `--filter=label=dev.lea.publisher=${digest(paths.state)}`),
  };
}

test(
  "pushes images that run as a pod's would, sends nothing twice, and keeps no copy",
  FULL,
  async () => {
    const { home, paths, plan, said, publish, copies } = publisher(await startRegistry('127.0.0.1'), 'made-up');
    const images = await publish();
    expect(images.agent).toContain('@sha256:');
    expect(imagesFor(plan, paths)).toEqual(images);
    expect(await copies()).toBe('');

    said.length = 0;
    expect(await publish()).toEqual(images);
    expect(said).toEqual([]);
    rmSync(join(paths.state, 'pushes.json'));
    const again = await publish();
    expect(said.at(-1)).toContain('layers sent: 0,');

    const run = (image: string, script: string) => {
      onTestFinished(async () => void (await docker('rmi', image.replace(/:[^:/]+@/, '@'))));
      const walls = ['--rm', '--read-only', '--network=none', `--user=${POD.uid}`];
      return docker('--config', join(home, '.docker'), 'run', ...walls, image, 'sh', '-ec', script);
    };
    const sidecar = `${INSIDE.node} --check ${POD.sidecar}`;
    expect(await run(again.agent, `${sidecar}; test -s ${INSIDE.guest}/dial.pl; ${POD.stock}/tool/run`)).toBe(
      'stocked',
    );
    expect(await run(again.proxy, `${sidecar}; ls ${POD.proxy}`)).toBe(POD.proxy);
  },
  600_000,
);

test.each([
  ['no login', () => startRegistry('127.0.0.1'), undefined, /wants a login/],
  ['a wrong login', () => startRegistry('127.0.0.1'), 'wrong', /does not let your login push/],
  ['plain HTTP', () => startRegistry(WORKSTATION_ADDRESS), 'made-up', /speaks only plain HTTP/],
  ['no registry', stoppedRegistry, undefined, /cannot reach/],
])('gives the cause of a failed push, with %s, and pins nothing', FULL, async (_name, start, password, cause) => {
  const { paths, plan, publish, copies } = publisher(await start(), password);
  await expect(publish()).rejects.toThrow(cause);
  expect(imagesFor(plan, paths).proxy).not.toContain('@');
  expect(await copies()).toBe('');
});

/** An address at which nothing listens any more. */
async function stoppedRegistry(): Promise<string> {
  const server = createServer().listen(0, WORKSTATION_ADDRESS);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return `${WORKSTATION_ADDRESS}:${port}`;
}
