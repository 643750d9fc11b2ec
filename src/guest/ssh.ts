import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { formatAuthority } from '../policy/hosts.ts';
import { INSIDE } from '../policy/inside.ts';
import { type DialProxy, openRoute, openTunnel, overNetwork, relayingTo } from './proxy-link.ts';

/** The socket that SSH_AUTH_SOCK names. The agent behind it is in the proxy. */
export function serveSshAgent(dial: DialProxy): void {
  rmSync(INSIDE.sshAgent, { force: true });
  const relay = relayingTo(() => openRoute(dial, { name: 'ssh-agent' }));
  createServer({ allowHalfOpen: true }, relay)
    .on('error', () => {})
    .listen(INSIDE.sshAgent);
}

/** ssh's ProxyCommand. ssh reads the known hosts once the server has spoken, so they are fetched first. */
export async function connectSsh(host: string, port: number): Promise<void> {
  const draft = `${INSIDE.knownHosts}.${process.pid}`;
  writeFileSync(draft, await text(await openRoute(overNetwork, { name: 'known-hosts' })));
  renameSync(draft, INSIDE.knownHosts);

  const tunnel = await openTunnel(overNetwork, formatAuthority({ host, port }));
  process.stdin.pipe(tunnel);
  // Either side hanging up is how a session ends.
  await pipeline(tunnel, process.stdout).catch(() => {});
  process.stdin.destroy();
}
