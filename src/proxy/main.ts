import { once } from 'node:events';
import { openSync, readFileSync, rmSync } from 'node:fs';
import { createServer, type ListenOptions, type Server } from 'node:net';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { pino } from 'pino';
import { INSIDE } from '../policy/inside.ts';
import { Handouts } from '../policy/requests/handouts.ts';
import { cutsAllTraffic, type Stops } from '../policy/stops.ts';
import { sharedFiles } from '../protocol/layout.ts';
import { Questions } from '../protocol/questions.ts';
import { keepTicksFast, nudgeThreadPool } from '../system/runtime.ts';
import { HostQuestions } from './asking.ts';
import { Connections } from './connections.ts';
import { LIMITS, type ProxyContext } from './context.ts';
import { DirectListeners } from './direct-listeners.ts';
import { MonitorSilence } from './monitor-silence.ts';
import { createSecurer, dial, resolveName, sharingLookups } from './network.ts';
import { awaitFiles, silenceInPod } from './pod.ts';
import { PolicyWatch } from './policy-watch.ts';
import { PortFeed } from './port-feed.ts';
import { PortRelay } from './port-relay.ts';
import { createRecorder } from './recorder.ts';
import { CLIENT_OPTIONS, createProxy } from './server.ts';
import { StopWatch, underStops } from './stop-watch.ts';
import { TokenCounter } from './token-counter.ts';

/** Node accepts one connection from each in a turn of its loop, and a burst costs much less when served in batches. */
const LISTENERS = 8;

const { values } = parseArgs({
  options: {
    address: { type: 'string' },
    socket: { type: 'boolean' },
    user: { type: 'string' },
    stop: { type: 'string' },
    // Not given in a pod, whose monitor renews its logins.
    renewals: { type: 'string' },
    // Given in a pod, in seconds.
    deadline: { type: 'string' },
    // Only for the host to know this process by.
    sandbox: { type: 'string' },
  },
});
if (values.address === undefined && !values.socket) throw new Error('--address or --socket is required');
if (values.stop === undefined) throw new Error('--stop is required');
// The directories above these are closed to the user that this becomes, so they are opened first.
const reachable = (path: string) => (values.user === undefined ? path : `/proc/self/fd/${openSync(path, 'r')}`);
const stopDirectory = reachable(values.stop);
const renewals = values.renewals === undefined ? undefined : reachable(values.renewals);
if (values.user !== undefined) {
  process.setgroups?.([]);
  process.setgid?.(Number(values.user));
  process.setuid?.(Number(values.user));
}

keepTicksFast();
// Lookups run there.
nudgeThreadPool();

// Its output may be a file on a full disk, which is no reason to drop every connection.
process.stderr.on('error', () => {});
const logger = pino({ base: null }, process.stderr);
// Relative paths need no right to the directories above, and keep a socket's path within the kernel's 108 bytes.
const files = sharedFiles('.');
const deadline = values.deadline === undefined ? undefined : Number(values.deadline);
if (deadline !== undefined) {
  awaitFiles(files);
  // A container's first process gets no signal that it does not listen for.
  process.once('SIGTERM', () => process.exit(0));
}
const silence = new MonitorSilence(deadline === undefined ? undefined : silenceInPod(deadline));
const policyWatch = new PolicyWatch(files, logger, silence);
const stopWatch = new StopWatch(stopDirectory);
const stops = (): Stops => ({ ...stopWatch.stops, unwatched: policyWatch.isUnwatched });
let enforced = underStops(policyWatch.policy, stops());
const connections = new Connections();
const portRelay = new PortRelay(connections, () => !cutsAllTraffic(stops()));
// Those of a proxy that crashed went with their connections.
rmSync(files.questions, { force: true });
const questions = new Questions(files.questions, files.control);
const context: ProxyContext = {
  policy: () => enforced,
  network: {
    dial,
    resolve: sharingLookups(resolveName),
    dialHost: (port) => portRelay.dialHost(port),
  },
  secure: createSecurer(() => [...policyWatch.policy.authorities, readFileSync(files.roots, 'utf8')]),
  handouts: new Handouts(),
  limits: LIMITS,
  connections,
  ports: new PortFeed(),
  portRelay,
  questions,
  unlisted: new HostQuestions(questions),
  files: { ...files, renewals },
  stops,
  tokenCounter: new TokenCounter(
    files.log,
    () => new Date(),
    (error) => logger.error(error, 'tokens could not be recorded'),
  ),
  record: createRecorder(files.log, policyWatch.policy.sandbox, logger),
};

process.once('exit', () => context.tokenCounter.save());

const proxy = createProxy(context, values.address);
// Where the proxy has no address, the guest passes lookups and such connections on.
const direct =
  values.address === undefined
    ? undefined
    : new DirectListeners(values.address, (client, port) => proxy.emit('direct', client, port), logger);

/** Puts the policy and the stops of this moment in force, also for the connections that are open. */
function review(): void {
  enforced = underStops(policyWatch.policy, stops());
  connections.review();
}

async function enforce(): Promise<void> {
  const { hostPorts, modelOnly } = policyWatch.policy.egress;
  review();
  await direct?.follow(policyWatch.policy.egress);
  await context.ports.announce(modelOnly ? [] : hostPorts.flatMap(({ port }) => port ?? []));
}

async function listen(server: Server, place: ListenOptions): Promise<void> {
  if (place.path) rmSync(place.path, { force: true });
  await once(server.listen({ ...place, backlog: 4096 }), 'listening');
  server.on('error', (error) => logger.error(error, 'a connection could not be accepted'));
}

async function listenAt(host: string | undefined): Promise<void> {
  const place = { host, port: INSIDE.proxyPort, reusePort: true };
  await listen(proxy, place);
  const another = () =>
    listen(
      createServer(CLIENT_OPTIONS, (client) => proxy.emit('connection', client)),
      place,
    );
  // On a Node that cannot share a port, the first serves alone.
  await Promise.allSettled(Array.from({ length: LISTENERS - 1 }, another));
}

async function serve(): Promise<void> {
  stopWatch.start(files, review, logger);
  // In a pod the guest passes lookups on, since no subnet tells its queries from forged ones.
  await Promise.all([enforce(), deadline === undefined && direct?.answerLookups(() => policyWatch.policy.egress)]);
  await listen(
    createServer((stream) => portRelay.acceptMonitor(stream)),
    { path: files.bridgeSocket },
  );
  const socket = { path: join(files.sockets, 'proxy.sock'), writableAll: true };
  await (values.socket ? listen(proxy, socket) : listenAt(values.address));
  policyWatch.start({ changed: enforce, abandoned: () => process.exit(0), hasGuest: () => context.ports.hasGuest });
}

// A failure ends the process, and what supervises it starts another.
void serve();
