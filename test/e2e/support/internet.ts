import { createServer } from 'node:http';
import { createSecureServer } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { anyName, CA_FILE } from './certificates.ts';
import { listenOutside, PUBLIC_ADDRESS } from './testbed.ts';

/**
 * Every HTTPS host, as one server of the test's own that speaks HTTP/1.1 and HTTP/2. It is reached through a company's
 * proxy, since the suite's shared site holds port 443, and so no name in such a test can lead to a real registry.
 */
export async function startInternet(respond = (_call, response) => response.end('ok\n')) {
  const seen = [];
  const site = createSecureServer({ ...anyName(), allowHTTP1: true }, async (request, response) => {
    const { method, url, headers, httpVersion } = request;
    const host = headers[':authority'] ?? headers.host;
    const bytes = await buffer(request).catch(() => Buffer.alloc(0));
    const line = `${method} ${host}${url}`;
    seen.push({ line, method, host, url, headers, httpVersion, bytes, body: bytes.toString() });
    respond(seen.at(-1), response);
  });
  const sockets = new Set();
  const proxy = createServer().on('connect', (_request, socket) => {
    sockets.add(socket.on('error', () => {}));
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    site.emit('connection', socket);
  });
  const port = await listenOutside(proxy, PUBLIC_ADDRESS);
  onTestFinished(() => {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  });
  const config = { caCertificates: [CA_FILE], egress: { upstreamProxy: `http://${PUBLIC_ADDRESS}:${port}` } };
  return { seen, config, lines: () => seen.map(({ line }) => line) };
}

export function sendJson(response, value: unknown, status = 200) {
  return response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
}
