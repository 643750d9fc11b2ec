import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { splitList } from '../config/variables.ts';
import { codeOf, LeaError } from '../errors.ts';
import { type PortPair, parsePortPair } from '../policy/hosts.ts';
import { INSIDE } from '../policy/inside.ts';
import { readPolicy } from '../protocol/policy.ts';
import type { SandboxFiles } from './identity.ts';
import type { RunOptions } from './program.ts';
import type { Launch } from './resolve.ts';

/** A browser may take either for `localhost`. */
const LOOPBACKS = ['127.0.0.1', '::1'];

export function readPortPairs(texts: string[]): PortPair[] {
  return [...new Set(texts.flatMap(splitList))].map((text) => {
    const pair = parsePortPair(text);
    if (pair) return pair;
    const fix = "Give PORT, or HOST_PORT:SANDBOX_PORT. The address is always the host's loopback.";
    throw new LeaError(`${text} is not a port to forward.`, fix, 'usage');
  });
}

/** Those of the setting `publish` that a run does not publish itself. Tasks would take them from each other. */
export function standingPorts({ resolved, place }: Launch, { publish = [] }: RunOptions): string[] {
  const own = readPortPairs(publish);
  const isFree = (text: string) => !own.some(({ host }) => host === parsePortPair(text)?.host);
  return place.task === undefined ? resolved.settings.publish.map(String).filter(isFree) : [];
}

export function describePair({ host, inside }: PortPair): string {
  return `http://localhost:${host} leads to port ${inside} in the sandbox`;
}

/** Listens on the host's loopback for each pair, and has `carry` take each client into the sandbox. Gives the way to stop. */
export async function listenOnLoopback(
  pairs: PortPair[],
  files: SandboxFiles,
  carry: (client: Socket, pair: PortPair) => Promise<void>,
): Promise<() => void> {
  refuseRelayedPorts(pairs, files);
  const servers: Server[] = [];
  const clients = new Set<Socket>();
  const close = () => {
    for (const server of servers) server.close();
    for (const client of clients) client.destroy();
  };
  const accept = (client: Socket, pair: PortPair) => {
    clients.add(client.on('error', () => {}).once('close', () => clients.delete(client)));
    carry(client, pair).catch(() => client.destroy());
  };
  try {
    for (const pair of pairs) {
      for (const host of LOOPBACKS) {
        const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => accept(client, pair));
        servers.push(server);
        await once(server.listen({ host, port: pair.host }), 'listening').catch((error) => explain(error, host, pair));
        server.on('error', () => {});
      }
    }
  } catch (error) {
    close();
    throw error;
  }
  return close;
}

/** These lead out of the sandbox again, so a connection would go round in a circle or use the sandbox's keys. */
function refuseRelayedPorts(pairs: PortPair[], files: SandboxFiles): void {
  const relayed = [INSIDE.proxyPort, ...(readPolicy(files)?.policy.egress.hostPorts.map(({ port }) => port) ?? [])];
  const pair = pairs.find(({ inside }) => relayed.includes(inside));
  if (!pair) return;
  throw new LeaError(
    `Port ${pair.inside} in the sandbox is lea's own, or leads to the host through egress.hostPorts.`,
    'Have the server listen on another port.',
  );
}

function explain(error: unknown, host: string, pair: PortPair): void {
  const code = codeOf(error);
  if (host === '::1' && (code === 'EADDRNOTAVAIL' || code === 'EAFNOSUPPORT')) return;
  if (code !== 'EADDRINUSE' && code !== 'EACCES') throw error;
  throw new LeaError(
    `Port ${pair.host} on the host ${code === 'EACCES' ? 'is not open to you' : 'is in use'}.`,
    `Choose another for the host's side: HOST_PORT:${pair.inside}`,
  );
}
