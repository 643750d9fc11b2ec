// Gives a sandbox a long history of traffic, for timing the commands that read it.
import { appendFileSync, existsSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const HOUR_MS = 3_600_000;
/** At this rate 100,000 events already outlast the day that `lea egress denied` looks back. */
const PER_HOUR = 3_000;
const SEGMENT_BYTES = 16 * 1024 ** 2;
const SEGMENTS = 32;
const BATCH_BYTES = 256 * 1024;
const REFUSED_HOSTS = 300;
const ALLOWED = ['github.com', 'npmjs.org', 'pypi.org', 'crates.io', 'debian.org'];
const SOURCES = `
  export { chainLine, ORIGIN } from './src/protocol/chain.ts';
  export { headPath, listSegments, segmentPath } from './src/protocol/journal.ts';
  export { decideEgress } from './src/policy/egress.ts';
`;

/**
 * Replaces the sandbox's `events` and `refusals` chains with `events` lines that end now. Stop the sandbox first: a
 * running proxy would go on writing to the files that were replaced.
 */
export async function writeLog({ state, sandboxId, events, perHour = PER_HOUR }) {
  const directory = join(state, 'sandboxes', sandboxId, 'log');
  if (!existsSync(directory)) throw new Error(`${directory} is not there. Start the sandbox once first.`);
  const lea = await loadSources();
  const traffic = trafficOf(lea);
  const chains = { allowed: beginChain(lea, directory, 'events'), refused: beginChain(lea, directory, 'refusals') };
  const now = Date.now();
  // Counted back from now, so that logs of any length end with the same events.
  for (let age = events - 1; age >= 0; age--) {
    const kinds = age % 10 === 0 ? traffic.refused : traffic.allowed;
    // Squared, so that a few hosts have most of the traffic.
    const kind = kinds[Math.floor(scatter(age) ** 2 * kinds.length)];
    const time = new Date(now - (age * HOUR_MS) / perHour).toISOString();
    chains[kind.result].add({ version: 1, time, sandbox: sandboxId, ...kind });
  }
  for (const chain of Object.values(chains)) chain.end();
}

async function loadSources() {
  const stdin = { contents: SOURCES, resolveDir: fileURLToPath(new URL('../..', import.meta.url)) };
  const { outputFiles } = await build({ stdin, bundle: true, platform: 'node', format: 'esm', write: false });
  return import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString('base64')}`);
}

/** A number from 0 up to 1 that looks random, and is the same each time. */
function scatter(index) {
  const mixed = Math.imul(index ^ (index >>> 15), 0x85ebca6b);
  return (Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 0) / 2 ** 32;
}

/** The proxy's own verdicts on some hosts, as it records them. */
function trafficOf({ decideEgress }) {
  const allow = ALLOWED.map((host) => ({ host }));
  const policy = { allow, rules: [], deny: [], internal: [], gitSsh: [], hostPorts: [], unmetered: [] };
  const attempt = (host, port = 443) => {
    const { allowed, rule, code, reason, fix } = decideEgress({ host, port }, policy);
    const outcome = allowed ? { result: 'allowed', rule } : { result: 'refused', rule: code, reason, fix };
    return { actor: 'sandbox', type: 'egress', action: port === 80 ? 'http' : 'connect', host, port, ...outcome };
  };
  const ports = [443, 443, 443, 443, 443, 443, 443, 80, 8443, 22];
  return {
    allowed: ALLOWED.flatMap((domain) => ['', 'api.', 'static.'].map((prefix) => attempt(prefix + domain))),
    refused: Array.from({ length: REFUSED_HOSTS }, (_, index) =>
      attempt(`cdn.vendor-${index}.example`, ports[index % ports.length]),
    ),
  };
}

/** Writes the files that a `Journal` would, but many lines at a time. */
function beginChain({ chainLine, ORIGIN, headPath, listSegments, segmentPath }, directory, name) {
  const path = (segment) => segmentPath(directory, name, segment);
  for (const file of [...listSegments(directory, name).map(path), headPath(directory, name)])
    rmSync(file, { force: true });
  const starts = [1];
  let [link, batch, size, time] = [ORIGIN, '', 0, Date.now()];
  const flush = () => {
    appendFileSync(path(starts.length), batch, { mode: 0o600 });
    utimesSync(path(starts.length), new Date(time), new Date(time));
    batch = '';
  };
  return {
    add(event) {
      if (size >= SEGMENT_BYTES) {
        flush();
        starts.push(link.seq + 1);
        size = 0;
        if (starts.length > SEGMENTS) rmSync(path(starts.length - SEGMENTS));
      }
      link = chainLine(event, link);
      time = event.time;
      batch += link.text;
      size += link.text.length;
      if (batch.length >= BATCH_BYTES) flush();
    },
    end() {
      flush();
      const { seq, hash } = link;
      const head = { version: 1, seq, hash, segment: starts.length, starts: starts.slice(-SEGMENTS) };
      writeFileSync(headPath(directory, name), `${JSON.stringify(head).padEnd(511)}\n`, { mode: 0o600 });
    },
  };
}
