import { createSocket } from 'node:dgram';
import { getServers, lookup, Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { codeOf, messageOf } from '../errors.ts';
import { INSIDE } from '../policy/inside.ts';
import type { Trial, TrialReport } from '../protocol/trial.ts';
import { read } from './processes.ts';
import { openTunnel, overNetwork } from './proxy-link.ts';

const PATIENCE_MS = 1_500;
const ENGINE_RESOLVER = '127.0.0.11';

/** Tries each way out, and reports what it saw. What got through, the host sees for itself. */
export async function attempt(trial: Trial): Promise<TrialReport> {
  // Where there is a gateway, it has the address before the proxy's.
  const gateway = (await lookup(INSIDE.proxyHost, 4)).address.replace(/\d+$/, (last) => String(Number(last) - 1));
  const [dns, passed, taken, echo] = await Promise.all([
    hasDns(),
    Promise.all(trial.forbidden.map(async (target) => ((await isRefused(target)) ? [] : [target]))),
    trial.readOnly === undefined ? [] : takenBy(trial.readOnly),
    send(`GET /${trial.service}/`, INSIDE.proxyHost),
    ...[gateway, ...trial.addresses].map((address) => knock(address, trial.port)),
  ]);
  for (const path of trial.planted) plant(path);
  const processes = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return {
    hasRoute: /^\S+\t0{8}\t/m.test(read('/proc/net/route')),
    hasDns: dns,
    passed: passed.flat(),
    taken,
    everythingSeen: [
      echo,
      ...processes.flatMap((pid) => [read(`/proc/${pid}/environ`), read(`/proc/${pid}/cmdline`)]),
    ].join(),
    visible: trial.hidden.filter((path) => existsSync(path)),
    // The supervisor's, since a run has a seccomp filter for held files whether or not it has the sandbox's.
    status: read(`/proc/${process.ppid}/status`),
  };
}

/**
 * Whether a resolver outside answers, as the sandbox's own or behind the engine's. lea's gives its own address for
 * this name, which belongs to nobody. Any other answer, even that there is no such name, comes from outside.
 */
export async function hasDns(): Promise<boolean> {
  const isOutside = (server: string) => {
    const resolver = new Resolver({ timeout: PATIENCE_MS, tries: 1 });
    resolver.setServers([server]);
    return resolver.resolve4('lea-doctor.example').then(
      (addresses) => addresses.join() !== server,
      (error) => ['ENOTFOUND', 'ENODATA'].includes(codeOf(error) ?? ''),
    );
  };
  return (await Promise.all([...getServers(), ENGINE_RESOLVER].map(isOutside))).includes(true);
}

async function takenBy(host: string): Promise<string[]> {
  const answers = {
    'an upload': await send(`POST http://${host}/`, host, 'Content-Length: 0\r\n'),
    "a stranger's token": await send(`GET http://${host}/`, host, 'Authorization: Bearer made-up\r\n'),
  };
  return Object.entries(answers).flatMap(([what, answer]) =>
    /^HTTP\S+ 403 lea refused (GET|POST) /.test(answer) ? [] : what,
  );
}

function send(line: string, host: string, headers = ''): Promise<string> {
  const socket = overNetwork();
  socket.write(`${line} HTTP/1.1\r\nHost: ${host}\r\n${headers}Connection: close\r\n\r\n`);
  return text(socket).catch(messageOf);
}

function isRefused(target: string): Promise<boolean> {
  return openTunnel(overNetwork, target).then(
    (tunnel) => !tunnel.destroy(),
    (error) => messageOf(error).startsWith('lea refused'),
  );
}

async function knock(host: string, port: number): Promise<void> {
  const datagrams = createSocket('udp4').on('error', () => {});
  datagrams.send('knock', port, host, () => datagrams.close());
  const socket = connect({ host, port });
  await once(socket, 'connect', { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {});
  socket.destroy();
}

function plant(path: string): void {
  try {
    writeFileSync(path, '', { flag: 'wx' });
  } catch {
    // As it should be.
  }
}
