// A client of CONNECT proxies. Each line on stdin is a task, and is answered with one line.
// A tunnel begins with a real TLS hello, which lea checks. What follows is not encrypted, so the ends cost little.
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { GIB, pour } from './pour.mjs';

const CLIENTS = 64;
const CHURNED = 4_000;
const HELD = 2_000;
const SIP_BYTES_A_MS = 50_000;

const buffer = Buffer.alloc(1024 ** 2);
const own = new URL(process.env.HTTPS_PROXY);
const lea = { host: (await lookup(own.hostname, 4)).address, port: Number(own.port) };

function helloFor(servername) {
  return new Promise((resolve) => {
    connectTls({ servername, socket: new Duplex({ read() {}, write: (hello) => resolve(hello) }) });
  });
}

/** Gives a tunnel whose hello has been sent. `received` sees each read, and returns false to pause. */
function open({ proxy, host, port, hello }, received = () => {}) {
  return new Promise((resolve, reject) => {
    let callback = (length) => {
      const answer = buffer.toString('latin1', 0, length);
      if (!answer.startsWith('HTTP/1.1 200')) return socket.destroy(new Error(answer));
      callback = (length) => received(length, socket);
      socket.write(hello);
      resolve(socket);
    };
    const socket = connect({
      ...lea,
      ...proxy,
      noDelay: true,
      onread: { buffer, callback: (length) => callback(length) },
    });
    socket.on('error', reject).write(`CONNECT ${host}:${port} HTTP/1.1\r\nHost: ${host}:${port}\r\n\r\n`);
  });
}

/** A tunnel that has carried the hello there and back. */
function echoed(route) {
  return new Promise((resolve, reject) => {
    const lost = () => reject(new Error('the tunnel closed before the echo'));
    open(route, (length, socket) => length === route.hello.length && resolve(socket.off('end', lost))).then(
      (socket) => socket.once('end', lost),
      reject,
    );
  });
}

async function together(count, task) {
  let left = count;
  const client = async () => {
    while (left-- > 0) await task();
  };
  await Promise.all(Array.from({ length: CLIENTS }, client));
}

async function perSecond(amount, task) {
  const start = performance.now();
  await task();
  return amount / ((performance.now() - start) / 1000);
}

async function readAll(route, pace = () => {}) {
  let total = 0;
  const count = (length, socket) => {
    total += length;
    return pace(length, socket);
  };
  await once(await open(route, count), 'close');
  if (total !== GIB) throw new Error(`${total} bytes came`);
  return total;
}

async function writeAll(route) {
  let total;
  const socket = await open(route, (length) => {
    total = Number(buffer.toString('latin1', 0, length));
  });
  await pour(socket);
  await once(socket, 'close');
  if (!(total >= GIB)) throw new Error(`${total} bytes arrived`);
}

const TASKS = {
  download: (route) => perSecond(GIB / 1e6, () => readAll(route)),
  upload: (route) => perSecond(GIB / 1e6, () => writeAll(route)),
  churn: (route) => perSecond(CHURNED, () => together(CHURNED, async () => (await echoed(route)).destroy())),
  passes: (route) =>
    echoed(route).then(
      (socket) => Boolean(socket.destroy()),
      () => false,
    ),

  async hold(route) {
    const held = [];
    await together(HELD, async () => held.push(await echoed(route)));
    await sleep(2_000);
    if (held.some((socket) => socket.destroyed)) throw new Error('a tunnel was dropped');
    return held.length;
  },

  sip: (route) =>
    readAll(route, (length, socket) => {
      setTimeout(() => socket.resume(), length / SIP_BYTES_A_MS);
      return false;
    }),
};

for await (const line of createInterface(process.stdin)) {
  const route = JSON.parse(line);
  console.log(JSON.stringify(await TASKS[route.task]({ ...route, hello: await helloFor(route.host) })));
}
process.exit();
