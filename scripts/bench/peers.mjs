import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import { CHECKOUT, exec, HOST } from './lab.mjs';

// The last that runs on Node 20, as lea does.
const SRT_VERSION = '0.0.78';
const SQUID_IMAGE = 'lea-bench-squid';
const SQUID_DOCKERFILE = `FROM node:24-trixie-slim
RUN apt-get update && apt-get install -y --no-install-recommends squid-openssl`;
const SQUID_PORT = 3128;
const RELAY_PORT = 3999;
// It shows clients the far side's own certificate, and verifies the far side by it.
const BUMPING = [
  `http_port ${SQUID_PORT} ssl-bump generate-host-certificates=off tls-cert=/far-side.pem`,
  'ssl_bump bump all',
  'tls_outgoing_options cafile=/far-side.pem',
];

/** Installs Anthropic's sandbox runtime, with one allowed host and a writable workspace. */
export async function installSrt(lab) {
  const prefix = join(process.env.TESTBED, 'bench');
  const wanted = `@anthropic-ai/sandbox-runtime@${SRT_VERSION}`;
  await exec('npm', ['install', '--prefix', prefix, '--ignore-scripts', '--prefer-offline', '--no-audit', wanted]);
  const settings = {
    network: { allowedDomains: [HOST], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: ['.'], denyWrite: [] },
  };
  writeFileSync(join(lab.home, '.srt-settings.json'), JSON.stringify(settings));
  return { program: join(prefix, 'node_modules/.bin/srt'), name: `srt ${SRT_VERSION}` };
}

/** Runs a script of this folder in the proxy's own container, for the same Node and the same ways. Gives its port. */
export async function startRelay(lab, workspace, script, settings) {
  const { Id } = await lab.inspect(workspace, 'proxy');
  const entryPoints = [join(CHECKOUT, 'scripts/bench', script)];
  const [{ text }] = buildSync({ entryPoints, bundle: true, minify: true, platform: 'node', write: false }).outputFiles;
  const node = ['node', '--no-deprecation', '--eval', text];
  return lab.converse(spawn('docker', ['exec', '--interactive', Id, ...node])).ask({ ...settings, port: RELAY_PORT });
}

/**
 * Starts Squid where a sandbox's proxy is: in a container on the same two networks, with an allowlist and a log.
 * A tuned one also has the kernel settings that lea gives its proxy.
 */
export async function startSquid(lab, workspace, { bumps = false, isTuned = false } = {}) {
  const dockerfile = join(lab.root, 'squid.Dockerfile');
  writeFileSync(dockerfile, SQUID_DOCKERFILE);
  await exec('docker', ['build', '-q', '-t', SQUID_IMAGE, '-f', dockerfile, workspace]);
  const settings = [
    ...(bumps ? BUMPING : [`http_port ${SQUID_PORT}`]),
    `acl listed dstdomain ${HOST}`,
    'acl private dst 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16',
    ...['deny !listed', 'deny private', 'allow all'].map((rule) => `http_access ${rule}`),
    ...['access_log stdio:/tmp/access.log', 'cache_log /tmp/cache.log', 'pid_filename none'],
    ...['cache deny all', 'pinger_enable off', 'max_filedescriptors 8192'],
  ];
  const path = join(lab.root, 'squid.conf');
  writeFileSync(path, settings.join('\n'));
  const pem = join(lab.root, 'far-side.pem');
  writeFileSync(pem, Buffer.concat([lab.certificate, lab.key].map((file) => readFileSync(file))));

  const { HostConfig, NetworkSettings } = await lab.inspect(workspace, 'proxy');
  const [internal, { IPAddress }] = Object.entries(NetworkSettings.Networks).find(
    ([name]) => name !== HostConfig.NetworkMode,
  );
  const host = IPAddress.replace(/\d+$/, (last) => Number(last) + (isTuned ? 3 : 2));
  const networks = [`--network=${HostConfig.NetworkMode}`, `--network=name=${internal},ip=${host}`];
  const sysctls = Object.entries(isTuned ? HostConfig.Sysctls : {}).map((pair) => `--sysctl=${pair.join('=')}`);
  const command = [
    ...sysctls,
    `--volume=${path}:/squid.conf:ro`,
    `--volume=${pem}:/far-side.pem:ro`,
    SQUID_IMAGE,
    'squid',
    '-N',
    '-f',
    '/squid.conf',
  ];
  const id = await exec('docker', ['run', '--detach', ...networks, ...command]);
  lab.atClose(() => exec('docker', ['rm', '--force', id]));
  await sleep(2_000);
  const [version] = /\d+\.\d+/.exec(await exec('docker', ['exec', id, 'squid', '--version']));
  return { proxy: { host, port: SQUID_PORT }, name: `Squid ${version}${isTuned ? " with lea's kernel settings" : ''}` };
}
