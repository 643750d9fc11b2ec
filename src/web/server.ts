import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WebSocketServer } from 'ws';
import { codeOf, LeaError } from '../errors.ts';
import { claimPort } from '../sandbox/own-ports.ts';
import type { Caller } from '../sandbox/target.ts';
import { Overseer } from '../supervision/overview.ts';
import { installed } from '../system/installation.ts';
import { SOCKET_PATH } from './frames.ts';
import { Gate } from './gate.ts';
import { offerLinks } from './links.ts';
import { createMethods } from './methods.ts';
import { serveSession } from './session.ts';
import { TrafficWatch } from './traffic.ts';

const ADDRESS = '127.0.0.1';
/** Room for the paths of a large diff. */
const MAX_FRAME_BYTES = 4 * 2 ** 20;
const POLICY = [
  "default-src 'none'; connect-src 'self'; img-src 'self' data:",
  "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
];
const HEADERS = new Map([
  ['content-security-policy', POLICY.join('; ')],
  ['cross-origin-opener-policy', 'same-origin'],
  ['cross-origin-resource-policy', 'same-origin'],
  ['x-content-type-options', 'nosniff'],
  ['referrer-policy', 'no-referrer'],
  ['cache-control', 'no-store'],
]);

export interface WebServer {
  /** Good once. */
  newLink(): string;
  close(): void;
}

export async function serveWeb(caller: Caller, wanted: number): Promise<WebServer> {
  const page = readPage();
  const server = createServer();
  if (wanted !== 0) claimPort(caller.paths, wanted);
  await once(server.listen(wanted, ADDRESS), 'listening').catch((error) => explain(error, wanted));
  const { port } = server.address() as AddressInfo;
  claimPort(caller.paths, port);

  const gate = new Gate(port);
  const context = { caller, overseer: new Overseer(caller), traffic: new TrafficWatch(caller) };
  const services = { gate, context, methods: createMethods(context) };
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_FRAME_BYTES });
  server.on('request', ({ headers, method, url = '' }, response) => {
    for (const [name, value] of HEADERS) response.setHeader(name, value);
    if (!gate.isFromHere(headers)) send(response, 403, 'text/plain', `Use http://${ADDRESS}:${port}.\n`);
    else if (method === 'GET' && url.split('?')[0] === '/')
      send(response.setHeader('content-security-policy', page.policy), 200, 'text/html', page.html);
    else send(response, 404, 'text/plain', 'There is no such page.\n');
  });
  server.on('upgrade', (request, socket, head) => {
    // Any site may open a WebSocket to any address, but not hide where it is from.
    const isWelcome = request.url === SOCKET_PATH && request.headers.origin && gate.isFromHere(request.headers);
    if (isWelcome) sockets.handleUpgrade(request, socket, head, (tab) => serveSession(tab, services));
    else socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n');
  });
  const newLink = () => `http://${ADDRESS}:${port}/?token=${gate.issueToken()}`;
  const stopOffering = await offerLinks(caller.paths, port, newLink);
  return {
    newLink,
    close() {
      stopOffering();
      for (const tab of sockets.clients) tab.terminate();
      server.close().closeAllConnections();
    },
  };
}

/**
 * The page as one document. Chromium drops requests when the host's network changes, as it does when a sandbox starts,
 * and a script that was dropped would leave the page blank for good. It is read once, so that it fits this server after an upgrade.
 */
function readPage(): { html: string; policy: string } {
  const read = (name: string) => readFileSync(installed('dist/web', name), 'utf8');
  const [script, style] = [read('page.js'), read('page.css')];
  const hash = (text: string) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  const parts = `<style>${style}</style><script type="module">${script}</script></head>`;
  const policy = [...POLICY, `script-src ${hash(script)}`, `style-src ${hash(style)}`];
  return { html: read('index.html').replace('</head>', () => parts), policy: policy.join('; ') };
}

function send(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { 'content-type': `${type}; charset=utf-8` }).end(body);
}

function explain(error: unknown, port: number): never {
  if (codeOf(error) !== 'EADDRINUSE' && codeOf(error) !== 'EACCES') throw error;
  throw new LeaError(`Port ${port} is in use, or is not open to you.`, 'Choose another: lea web --port 0');
}
