import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { codeOf, LeaError } from '../errors.ts';
import { claimPort } from '../sandbox/own-ports.ts';
import type { Caller } from '../sandbox/target.ts';
import { Overseer } from '../supervision/overview.ts';
import { installed } from '../system/installation.ts';
import type { Failure } from './api.ts';
import { Gate } from './gate.ts';
import { failureOf, feed } from './live.ts';
import { createMethods } from './methods.ts';

const ADDRESS = '127.0.0.1';
const MAX_BODY_BYTES = 256 * 1024;
const POLICY = [
  "default-src 'none'; connect-src 'self'; img-src 'self' data:",
  "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
];
const HEADERS = new Map([
  ['content-security-policy', POLICY.join('; ')],
  ['cross-origin-opener-policy', 'same-origin'],
  ['cross-origin-resource-policy', 'same-origin'],
  ['x-content-type-options', 'nosniff'],
  ['referrer-policy', 'same-origin'],
  ['cache-control', 'no-store'],
]);
const NEW_LINK = 'Press Enter where lea web runs, and open the link that it prints.';

export interface WebServer {
  /** Good once. */
  newLink(): string;
  close(): void;
}

export async function serveWeb(caller: Caller, wanted: number): Promise<WebServer> {
  const server = createServer();
  if (wanted !== 0) claimPort(caller.paths, wanted);
  await once(server.listen(wanted, ADDRESS), 'listening').catch((error) => explain(error, wanted));
  const { port } = server.address() as AddressInfo;
  claimPort(caller.paths, port);

  const gate = new Gate(port);
  const overseer = new Overseer(caller);
  const methods = new Map(
    Object.entries(createMethods(caller, overseer)).map(([name, call]) => [`/api/${name}`, call]),
  );
  const route = async (request: IncomingMessage, response: ServerResponse) => {
    const { headers, method } = request;
    const [path = '', query] = (request.url ?? '').split('?');
    if (!gate.isFromHere(headers)) {
      return fail(response, 403, {
        cause: 'The request names another host or origin.',
        fix: `Use http://${ADDRESS}:${port}.`,
      });
    }
    const isPage = method === 'GET' && path === '/';
    const token = isPage && new URLSearchParams(query).get('token');
    if (token) {
      const cookie = gate.exchange(token);
      // The page says what to do if there is no session after all.
      return void response.writeHead(303, { location: '/', ...(cookie && { 'set-cookie': cookie }) }).end();
    }
    if (isPage) return sendPage(response);
    if (!gate.hasSession(headers))
      return fail(response, 401, { cause: 'Each link opens lea web once.', fix: NEW_LINK });
    if (method === 'GET' && path === '/api/live') return feed(response, caller.paths, overseer);
    const call = method === 'POST' && methods.get(path);
    if (!call) return fail(response, 404, { cause: 'There is no such method.', fix: 'Reload the page.' });
    send(response, 200, 'application/json', JSON.stringify(await call(await bodyOf(request))));
  };
  server.on('request', (request, response) => {
    for (const [name, value] of HEADERS) response.setHeader(name, value);
    route(request, response).catch((error) =>
      fail(response, error instanceof LeaError ? { usage: 400, failure: 409 }[error.kind] : 500, failureOf(error)),
    );
  });
  return {
    newLink: () => `http://${ADDRESS}:${port}/?token=${gate.issueToken()}`,
    close: () => void server.close().closeAllConnections(),
  };
}

/**
 * The page as one document. Chromium drops requests when the host's network changes, as it does when a sandbox starts,
 * and a script that was dropped would leave the page blank for good.
 */
function sendPage(response: ServerResponse): void {
  const read = (name: string) => readFileSync(installed('dist/web', name), 'utf8');
  const [script, style] = [read('page.js'), read('page.css')];
  const hash = (text: string) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  const parts = `<style>${style}</style><script type="module">${script}</script></head>`;
  const policy = [...POLICY, `script-src ${hash(script)}`, `style-src ${hash(style)}`];
  response.setHeader('content-security-policy', policy.join('; '));
  send(
    response,
    200,
    'text/html',
    read('index.html').replace('</head>', () => parts),
  );
}

/** No form, and no script of another origin without leave, can send this type. */
function bodyOf(request: IncomingMessage): Promise<unknown> {
  const { 'content-type': type, 'content-length': length } = request.headers;
  const wrong = new LeaError(
    'The body is not a small piece of JSON.',
    'Send application/json with its length.',
    'usage',
  );
  if (type?.split(';')[0] !== 'application/json' || !(Number(length) <= MAX_BODY_BYTES)) throw wrong;
  return json(request).catch(() => Promise.reject(wrong));
}

function send(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { 'content-type': `${type}; charset=utf-8` }).end(body);
}

function fail(response: ServerResponse, status: number, failure: Failure): void {
  if (response.headersSent) response.destroy();
  else send(response, status, 'application/json', JSON.stringify(failure));
}

function explain(error: unknown, port: number): never {
  if (codeOf(error) !== 'EADDRINUSE' && codeOf(error) !== 'EACCES') throw error;
  throw new LeaError(`Port ${port} is in use, or is not open to you.`, 'Choose another: lea web --port 0');
}
