import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, isIPv6, type Server } from 'node:net';
import { networkInterfaces } from 'node:os';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { codeOf, messageOf } from '../errors.ts';
import { classifyAddress } from '../policy/addresses.ts';
import { clusterResolvers, mayBeService } from '../policy/cluster-addresses.ts';
import { POD } from '../protocol/pods.ts';
import type { ProbeFailure, ProbeRequest, Target, Whereabouts } from '../protocol/probe.ts';

/** How an enforcer rejects. Any other error is this pod's own, and says nothing of a wall. */
const REJECTIONS = ['ECONNREFUSED', 'ECONNRESET', 'EHOSTUNREACH', 'ENETUNREACH', 'EPERM', 'EACCES'];
/** A question that a cluster's DNS answers from its own records. The probe pod echoes it. */
const QUERY = Buffer.from(
  '\0\x01\0\0\0\x01\0\0\0\0\0\0\x0akubernetes\x07default\x03svc\x07cluster\x05local\0\0\x01\0\x01',
);

/** The probe pod's main process. */
export async function listen(): Promise<void> {
  const ended = once(process, 'SIGTERM');
  // One socket of IPv6 serves both families.
  const echo = createSocket(ownAddresses().some(isIPv6) ? 'udp6' : 'udp4');
  echo.on('message', (message, { port, address }) => port > 0 && echo.send(message, port, address, () => {}));
  await Promise.all([once(echo.bind(POD.probePort), 'listening'), accept(POD.probePort)]);
  await ended;
}

/** Tries what the host asks, until an empty line. Meanwhile it listens on the port `wanted`, or on any for 0. */
export async function probe(input: Readable, output: Writable, wanted: number): Promise<void> {
  const say = (message: unknown) => output.write(`${JSON.stringify(message)}\n`);
  const server = await accept(wanted);
  try {
    say({
      addresses: ownAddresses(),
      port: (server.address() as AddressInfo).port,
      resolvers: clusterResolvers(readFileSync('/etc/resolv.conf', 'utf8')),
      apiServers: [process.env.KUBERNETES_SERVICE_HOST ?? ''].filter(mayBeService),
    } satisfies Whereabouts);
    for await (const line of createInterface({ input })) {
      if (line === '') return;
      const { targets, waitMs }: ProbeRequest = JSON.parse(line);
      say(await Promise.all(targets.map((target) => knock(target, waitMs))));
    }
  } finally {
    server.close();
  }
}

/** In a process that runs already, which spares each proof a start of Node. */
export function serveProbes(path: string): void {
  createServer((socket) => {
    socket.on('error', () => {});
    probe(socket, socket, 0).then(
      () => socket.end(),
      (error) => socket.end(`${JSON.stringify({ failure: messageOf(error) } satisfies ProbeFailure)}\n`),
    );
  }).listen(path);
}

async function accept(port: number): Promise<Server> {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(port), 'listening');
  return server;
}

function ownAddresses(): string[] {
  return Object.values(networkInterfaces())
    .flatMap((list) => list ?? [])
    .flatMap(({ address, internal }) => (internal || classifyAddress(address) === 'link-local' ? [] : address));
}

/** The milliseconds until the target answered, or null. */
export async function knock({ protocol, host, port }: Target, waitMs: number): Promise<number | null> {
  const start = performance.now();
  const silence = new AbortController();
  // On a busy node the timer can be due before an answer that has come is read.
  const timer = setTimeout(() => setImmediate(() => silence.abort()), waitMs);
  try {
    await (protocol === 'tcp' ? connectTo : exchangeWith)(host, port, silence.signal);
    return performance.now() - start;
  } catch (error) {
    if (silence.signal.aborted || REJECTIONS.includes(codeOf(error) ?? '')) return null;
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

async function connectTo(host: string, port: number, signal: AbortSignal): Promise<void> {
  const socket = connect(port, host);
  await once(socket, 'connect', { signal }).finally(() => socket.destroy());
}

async function exchangeWith(host: string, port: number, signal: AbortSignal): Promise<void> {
  const socket = createSocket(isIPv6(host) ? 'udp6' : 'udp4');
  const fail = (error?: Error | null) => error && socket.emit('error', error);
  socket.on('error', () => {});
  socket.connect(port, host, (error?: Error) => fail(error) || socket.send(QUERY, fail));
  await once(socket, 'message', { signal }).finally(() => socket.close());
}
