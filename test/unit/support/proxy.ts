import { once } from 'node:events';
import { type IncomingMessage, type RequestOptions, request } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { type AddressInfo, connect, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type ConnectionOptions, connect as connectTls, createSecureContext, type TLSSocket } from 'node:tls';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { Handouts } from '../../../src/policy/requests/handouts.ts';
import { NO_STOPS, type Stops } from '../../../src/policy/stops.ts';
import type { Verdict } from '../../../src/policy/verdict.ts';
import { certificateFor, makeAuthority } from '../../../src/protocol/authority.ts';
import type { RenewalFiles } from '../../../src/protocol/host-renewal.ts';
import { AUTHORITY_KEY } from '../../../src/protocol/policy.ts';
import { Questions } from '../../../src/protocol/questions.ts';
import { HostQuestions } from '../../../src/proxy/asking.ts';
import { Connections } from '../../../src/proxy/connections.ts';
import { type Attempt, LIMITS, type Network } from '../../../src/proxy/context.ts';
import { createSecurer, dial } from '../../../src/proxy/network.ts';
import { PortFeed } from '../../../src/proxy/port-feed.ts';
import { PortRelay } from '../../../src/proxy/port-relay.ts';
import { createRecorder } from '../../../src/proxy/recorder.ts';
import { createProxy } from '../../../src/proxy/server.ts';
import { underStops } from '../../../src/proxy/stop-watch.ts';
import { TokenCounter } from '../../../src/proxy/token-counter.ts';
import { scratch } from './files.ts';
import { type PolicyParts, proxyPolicy } from './policy.ts';

export const PUBLIC_ADDRESS = '203.0.113.7';
/** The sandbox's authority, and the one that vouches for the servers on the far side. */
export const AUTHORITIES = { own: makeAuthority('shop'), far: makeAuthority('far') };
const LOOPBACK = '127.0.0.1';

interface Setting {
  policy: PolicyParts;
  /** Every dial ends here, on loopback, whatever address it asked for. */
  upstream: Server;
  resolve?: Network['resolve'];
  dialHost?: Network['dialHost'];
  limits?: Partial<typeof LIMITS>;
  patienceMs?: number;
  stops?: Stops;
  /** Verdicts go to the journals too. */
  isLogged?: boolean;
  /** The directory that it shares with other proxies. */
  renewals?: string;
  /** In place of that, for a proxy on a cluster. */
  pod?: RenewalFiles;
}

/** A real proxy that lasts for one test, with a record of what it asked of the network. */
export async function startProxy({
  policy,
  upstream,
  limits,
  dialHost,
  patienceMs,
  isLogged,
  pod,
  renewals = pod ? undefined : scratch(),
  stops = NO_STOPS,
  resolve = async () => [PUBLIC_ADDRESS],
}: Setting) {
  const seen = { lookups: [] as string[], dials: [] as string[], verdicts: [] as (Attempt & Verdict)[] };
  const upstreamPort = await listen(upstream);
  const log = scratch();
  const files = {
    ...pod,
    log,
    renewals,
    control: scratch(),
    state: join(scratch(), 'sandbox.json'),
    questions: join(log, 'questions.json'),
  };
  const questions = new Questions(files.questions, files.control, patienceMs);
  const complete = (parts: PolicyParts) => {
    const { certificate: authority, key } = AUTHORITIES.own;
    return proxyPolicy({ ...parts, authority, secrets: { ...parts.secrets, [AUTHORITY_KEY]: key } });
  };
  let current = complete(policy);
  const connections = new Connections();
  const portRelay = new PortRelay();
  const record = isLogged ? createRecorder(log, 'shop', pino({ enabled: false })) : undefined;
  const server = createProxy({
    policy: () => underStops(current, stops),
    secure: createSecurer(() => [AUTHORITIES.far.certificate, ...current.authorities]),
    handouts: new Handouts(),
    limits: { ...LIMITS, ...limits },
    connections,
    ports: new PortFeed(),
    portRelay,
    files,
    questions,
    unlisted: new HostQuestions(questions),
    stops: () => stops,
    tokenCounter: new TokenCounter(
      log,
      () => new Date(),
      () => {},
    ),
    record: (attempt, verdict) => {
      seen.verdicts.push({ ...attempt, ...verdict });
      record?.(attempt, verdict);
    },
    network: {
      resolve(name) {
        seen.lookups.push(name);
        return resolve(name);
      },
      dialHost,
      dial(address, port, timeoutMs) {
        seen.dials.push(`${address}:${port}`);
        return dial(LOOPBACK, upstreamPort, timeoutMs);
      },
    },
  });
  const port = await listen(server);
  return {
    ...seen,
    server,
    portRelay,
    log,
    files,
    change(parts: PolicyParts) {
      current = complete(parts);
      connections.review();
    },
    /** Sends raw bytes and leaves the connection open. */
    send(bytes: string | Buffer): Socket {
      const socket = connect({ host: LOOPBACK, port, allowHalfOpen: true }).on('error', () => {});
      onTestFinished(() => void socket.destroy());
      socket.write(bytes);
      return socket;
    },
    /** A TLS connection to a host through a tunnel, by a client that trusts the sandbox's authority. */
    async secure(host: string, options: ConnectionOptions = {}): Promise<TLSSocket> {
      const socket = this.send(head('CONNECT', `${host}:443`));
      const [line] = String(await once(socket, 'data')).split('\r\n');
      if (!line.includes(' 200 ')) throw new Error(line);
      const secured = connectTls({ socket, servername: host, ca: AUTHORITIES.own.certificate, ...options });
      await once(secured, 'secureConnect');
      return secured.on('error', () => {});
    },
    /** One request in such a connection. A refused tunnel counts as its answer. */
    async fetch(url: string, { body, ...options }: RequestOptions & { body?: string | Buffer } = {}) {
      const [, host, path] = /^https:\/\/([^/]+)(.*)$/.exec(url);
      const socket = await this.secure(host).catch((error: Error) => error);
      if (socket instanceof Error) return { status: 403, text: socket.message, headers: {} };
      const headers = { host, ...(body && { 'content-length': Buffer.byteLength(body) }), ...options.headers };
      const sent = request({
        method: body ? 'POST' : 'GET',
        ...options,
        path,
        headers,
        createConnection: () => socket,
      });
      const [reply] = await once(sent.end(body), 'response');
      return { status: reply.statusCode, text: await text(reply), headers: reply.headers };
    },
    call(path: string, options: RequestOptions = {}, body?: string): Promise<IncomingMessage> {
      return new Promise((answered, failed) =>
        request({ ...options, host: LOOPBACK, port, path, agent: false }, answered)
          .on('error', failed)
          .end(body),
      );
    },
  };
}

/** Options for a TLS server on the far side that is whichever host it is asked for. */
export function anyName(authority = AUTHORITIES.far, nameFor = (name: string) => name) {
  return {
    SNICallback(name: string, done) {
      const { certificate: cert, key } = certificateFor(nameFor(name), authority);
      done(null, createSecureContext({ cert, key }));
    },
  };
}

/** Every host on the far side. It keeps what it receives, and answers with `respond` or else with "ok". */
export function farSide(respond = (_seen, _response) => false as unknown) {
  const seen = [];
  const upstream = createTlsServer(anyName(), async (incoming, response) => {
    const { method, url, headers } = incoming;
    seen.push({ line: `${method} ${headers.host}${url}`, headers, body: await text(incoming).catch(() => '') });
    if (!respond(seen.at(-1), response)) response.end('ok');
  });
  return { seen, upstream, lines: () => seen.map(({ line }) => line) };
}

export function head(method: string, target: string): string {
  return `${method} ${target} HTTP/1.1\r\nHost: ${/^http:\/\/([^/]*)/.exec(target)?.[1] ?? 'lea-proxy'}\r\n\r\n`;
}

export function closed(socket: Socket): Promise<unknown> {
  return new Promise((done) => (socket.destroyed ? done(undefined) : socket.resume().once('close', done)));
}

export async function listen(server: Server): Promise<number> {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return (server.address() as AddressInfo).port;
}
