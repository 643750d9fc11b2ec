import { randomBytes } from 'node:crypto';
import { type Duplex, duplexPair } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { RemoteGuest } from '../../../../src/backends/kubernetes/guest.ts';
import { storeEntriesOf } from '../../../../src/backends/kubernetes/sandbox.ts';
import { SidecarLink } from '../../../../src/backends/kubernetes/sidecar-link.ts';
import { Guest } from '../../../../src/monitor/guest.ts';
import { Channel } from '../../../../src/protocol/channel.ts';
import { Sidecar } from '../../../../src/sidecar/sidecar.ts';
import { scratch } from '../../support/files.ts';

const HOUR = 3_600_000;
const SPEC = { id: 'r1', command: [], env: {}, umask: 0, mergesOutput: false };

/** As a connection: when one end goes, so does the other. */
function connection(): Duplex[] {
  const ends = duplexPair();
  for (const end of ends) end.once('close', () => ends.map((each) => each.destroy()));
  return ends;
}

/** A guest whose every run is `cat`, which then exits with 3. */
function catGuest(stream: Duplex) {
  const channel = new Channel(stream, { parse: (value) => value, maxMessageBytes: 2 ** 20 });
  const heard = [];
  channel.onMessage = (message) => {
    heard.push(message.type);
    if (message.type !== 'start') return;
    const { spec, streams } = message;
    channel.send({ type: 'started', run: spec.id });
    channel.writable(streams.stderr).end();
    const output = channel.readable(streams.stdin).pipe(channel.writable(streams.stdout));
    output.once('finish', () => channel.send({ type: 'exited', run: spec.id, code: 3 }));
  };
  channel.send({ type: 'ready' });
  return { heard, channel };
}

function pod(volume = scratch(), hasGuest = true) {
  const [near, far] = connection();
  const clock = { now: 0 };
  const awaitGuest = hasGuest ? async () => near : undefined;
  const sidecar = new Sidecar({ volume, stock: scratch(), deadlineMs: HOUR, awaitGuest, now: () => clock.now });
  onTestFinished(() => sidecar.end());
  return { volume, sidecar, clock, inside: catGuest(far) };
}

function monitor(earlier: string[] = []) {
  const remote = new RemoteGuest(earlier, async () => {});
  const connect = async (sidecar: Sidecar) => {
    const [near, far] = connection();
    const link = new SidecarLink(near, (message, from) => remote.hear(message, from));
    sidecar.accept(far);
    await link.hello();
    link.send({ type: 'open', files: {}, idleSeconds: 900 });
    return link;
  };
  return { remote, connect, guest: new Guest({ stream: remote.stream }) };
}

async function started(sidecar: Sidecar) {
  const first = monitor();
  const link = await first.connect(sidecar);
  await first.guest.ready;
  const run = first.guest.start(SPEC, () => {});
  await run.started;
  return { ...first, link, run };
}

test('input and output arrive whole and once, however often the connection breaks', async () => {
  const { sidecar, inside } = pod();
  const { connect, link: first, run } = await started(sidecar);
  const sent = randomBytes(6 * 2 ** 20);
  const chunks = [];
  let [link, cuts] = [first, 0];
  run.stdin.end(sent);
  for await (const chunk of run.stdout) {
    if (chunks.push(chunk) % 3 !== 0) continue;
    cuts++;
    link.close();
    link = await connect(sidecar);
  }
  expect(cuts).toBeGreaterThan(2);
  expect(Buffer.concat(chunks).equals(sent)).toBe(true);
  expect([await run.exit, inside.heard.filter((type) => type === 'start').length]).toEqual([3, 1]);
});

test('a run goes on without its monitor, and the next is told all of it', async () => {
  const { sidecar, inside } = pod();
  const { guest, link, run } = await started(sidecar);
  run.stdin.write('one ');
  await expect.poll(() => run.stdout.readableLength).toBe(4);
  // That must not end the run's stdin.
  guest.hangUp();
  await sleep(10);
  link.close();

  const next = monitor(['r1']);
  await next.connect(sidecar);
  const again = next.guest.start(SPEC, () => {});
  again.stdin.end('two');
  expect([await text(again.stdout), await again.exit]).toEqual(['one two', 3]);
  expect(inside.heard).toEqual(['start']);
});

test("a reader of the volume gives a finished run's exit code, and none for one that was cut short", async () => {
  const { volume, sidecar } = pod();
  const { guest, run } = await started(sidecar);
  const cut = guest.start({ ...SPEC, id: 'r2' }, () => {});
  cut.stdin.write('half');
  run.stdin.end('whole');
  await Promise.all([buffer(run.stdout), run.exit]);
  await expect.poll(() => cut.stdout.readableLength).toBe(4);

  const next = monitor(['r1', 'r2']);
  await next.connect(pod(volume, false).sidecar);
  const runs = ['r1', 'r2'].map((id) => next.guest.start({ ...SPEC, id }, () => {}));
  const told = await Promise.all(runs.flatMap(({ stdout, exit }) => [text(stdout), exit]));
  expect(told).toEqual(['whole', 3, 'half', undefined]);
});

test('a run lasts until the deadline, and an idle pod until its idle time', async () => {
  const busy = pod();
  await started(busy.sidecar);
  busy.clock.now = HOUR - 1;
  expect([busy.sidecar.look(), busy.inside.channel.isOpen]).toEqual([true, true]);
  busy.clock.now = HOUR + 1;
  await expect.poll(() => busy.sidecar.look()).toBe(false);
  expect(busy.inside.channel.isOpen).toBe(false);

  const idle = pod();
  await monitor().connect(idle.sidecar);
  await sleep(10);
  const looks = [899_000, 901_000].map((now) => Object.assign(idle.clock, { now }) && idle.sidecar.look());
  expect(looks).toEqual([true, false]);
});

test('a run is sent the entries of the store that it names', () => {
  const env = { PATH: '/lea/agents/tool-node-22.1.0-x64/bin:/usr/bin', OTHER: '/lea/agents/../keys' };
  expect(storeEntriesOf({ command: ['/lea/agents/claude-1.0.0-x64/cli'], env })).toEqual([
    'claude-1.0.0-x64',
    'tool-node-22.1.0-x64',
  ]);
});
