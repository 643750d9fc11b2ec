// The servers that the benchmark calls. They start at a line on stdin, and end with it.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { GIB, pour } from './inside/pour.mjs';

const ADDRESS = '203.0.113.10';
const EVENTS = [
  { type: 'message_start', message: { usage: { input_tokens: 100, output_tokens: 1 } } },
  { type: 'message_delta', usage: { output_tokens: 20 } },
].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);

const raw = (serve) =>
  createServer({ allowHalfOpen: true, noDelay: true }, (socket) => serve(socket.on('error', () => {})));

function model(request, response) {
  request.resume().on('end', () => {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(EVENTS[0]);
    setTimeout(() => response.end(EVENTS[1]), 10);
  });
}

const [line] = await once(
  createInterface(process.stdin).on('close', () => process.exit()),
  'line',
);
const { key, cert } = JSON.parse(line);
const servers = {
  source: raw((socket) => socket.once('data', () => pour(socket).then(() => socket.end()))),
  sink: raw((socket) =>
    socket.on('data', () => socket.bytesRead < GIB || socket.writableEnded || socket.end(String(socket.bytesRead))),
  ),
  echo: raw((socket) => socket.on('data', (chunk) => socket.write(chunk)).on('end', () => socket.end())),
  pages: createHttpServer((_request, response) => response.end('word '.repeat(2_000))),
  files: createHttpsServer({ key: readFileSync(key), cert: readFileSync(cert) }, (_request, response) => {
    pour(response.writeHead(200, { 'content-length': GIB })).then(() => response.end());
  }),
  model: createHttpsServer({ key: readFileSync(key), cert: readFileSync(cert) }, model),
};
const ports = {};
for (const [name, server] of Object.entries(servers)) {
  await once(server.listen({ host: ADDRESS, port: 0, backlog: 4096 }), 'listening');
  ports[name] = server.address().port;
}
console.log(JSON.stringify(ports));
