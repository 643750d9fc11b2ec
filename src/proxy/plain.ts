import { type ClientRequest, type IncomingMessage, type ServerResponse, request as send } from 'node:http';
import { type Duplex, pipeline } from 'node:stream';
import { formatAuthority, parseAuthority, type Target } from '../policy/hosts.ts';
import { decideRequest } from '../policy/requests/decide.ts';
import { splice } from '../system/splice.ts';
import { type Admitted, admit, turnAway } from './admit.ts';
import type { ProxyContext } from './context.ts';
import { type Answer, answer, answerAndClose, endToEnd } from './http.ts';
import { explainFailure } from './reach.ts';
import { upstreamLogin } from './upstream.ts';

export interface PlainRequest {
  target: Target | undefined;
  path: string;
  /** A connection that has been made for it already. */
  admitted?: Admitted | undefined;
}

/** Splits `http://host/path` by hand, because a URL parser would rewrite the path and forgive a bad host. */
export function parseAbsoluteForm(url: string): PlainRequest {
  const [, authority = '', path = ''] = /^http:\/\/([^/?]*)(.*)$/i.exec(url) ?? [];
  const parsed = parseAuthority(authority);
  return { target: parsed && { port: 80, ...parsed }, path: path.startsWith('/') ? path : `/${path}` };
}

/** Passes on one plain HTTP request. */
export async function relayPlain(
  context: ProxyContext,
  request: IncomingMessage,
  response: ServerResponse,
  plain: PlainRequest,
): Promise<void> {
  const outgoing = await begin(context, request, plain, {});
  if ('status' in outgoing) return answer(response, outgoing);
  if (response.destroyed) return void outgoing.on('error', () => {}).destroy();

  response.once('close', () => outgoing.destroy());
  outgoing.on('error', (error) => {
    if (response.headersSent) response.destroy();
    else answer(response, { status: 502, text: explainFailure(String(outgoing.getHeader('host')), error) });
  });
  outgoing.once('close', () => response.headersSent || response.destroy());
  outgoing.once('response', (reply) => {
    const { 'transfer-encoding': _framing, ...replyHeaders } = endToEnd(reply.headers);
    if ((reply.statusCode ?? 0) < 100) return void outgoing.destroy(new Error('bad status'));
    response.writeHead(reply.statusCode ?? 502, replyHeaders).flushHeaders();
    pipeline(reply, response, () => {});
  });
  request.pipe(outgoing);
}

/** Passes on a WebSocket handshake. The client's bytes flow only once the server has switched protocols. */
export async function relayWebSocket(
  context: ProxyContext,
  request: IncomingMessage,
  client: Duplex,
  plain: PlainRequest,
): Promise<void> {
  const outgoing = await begin(context, request, plain, { connection: 'Upgrade', upgrade: 'websocket' });
  if ('status' in outgoing) return answerAndClose(client, outgoing);
  client.once('close', () => outgoing.destroy());
  outgoing.on('error', () => client.destroy());
  outgoing.once('response', ({ statusCode = 502 }) => {
    answerAndClose(client, { status: statusCode, text: 'The server did not accept the WebSocket.' });
  });
  outgoing.once('upgrade', ({ rawHeaders }, upstream, head) => {
    const lines = rawHeaders.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`));
    client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`, 'latin1');
    client.write(head);
    splice(client, upstream);
  });
  outgoing.end();
}

async function begin(
  context: ProxyContext,
  request: IncomingMessage,
  plain: PlainRequest,
  extra: object,
): Promise<ClientRequest | Answer> {
  const admitted = await connectionFor(context, request, plain);
  if ('status' in admitted) return admitted;

  const { socket, via, admission } = admitted;
  const host = formatAuthority(admission.target).replace(/:80$/, '');
  const headers = { ...endToEnd(request.headers), host, ...extra, ...(via && upstreamLogin(via)) };
  const path = via ? `http://${host}${plain.path}` : plain.path;
  try {
    return send({ method: request.method, path, headers, createConnection: () => socket });
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

async function connectionFor(
  context: ProxyContext,
  { method, headers, socket }: IncomingMessage,
  { target, admitted }: PlainRequest,
): Promise<Admitted | Answer> {
  const request = { kind: 'http', target, method, hostHeader: headers.host, admission: admitted?.admission } as const;
  if (!admitted) return admit(context, request, socket);
  const verdict = decideRequest(request, context.policy());
  return verdict.allowed ? admitted : turnAway(context, 'http', target, verdict);
}
