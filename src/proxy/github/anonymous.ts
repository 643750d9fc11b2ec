import { type IncomingMessage, type ServerResponse, request as send } from 'node:http';
import { pipeline, type Readable } from 'node:stream';
import type { Target } from '../../policy/hosts.ts';
import { decideRequest } from '../../policy/requests/decide.ts';
import { admit, turnAway } from '../admit.ts';
import type { ProxyContext } from '../context.ts';
import type { Answer } from '../http.ts';
import { endToEnd } from '../http.ts';
import { secure } from '../network.ts';
import { explainFailure } from '../reach.ts';

export interface AnonymousCall {
  target: Target;
  url: string;
  body: Readable | undefined;
  fail(answer: Answer): void;
  /** Tells whether it has answered the client in the server's place. */
  replaces(status: number): boolean;
}

/** Makes over TLS a request that came in plain HTTP, without credentials. It is allowed where a tunnel would be. */
export async function relayAnonymously(
  context: ProxyContext,
  request: IncomingMessage,
  response: ServerResponse,
  { target, url, body, fail, replaces }: AnonymousCall,
): Promise<void> {
  const admitted = await admit(context, { kind: 'tunnel', target }, request.socket);
  if ('status' in admitted) return fail(admitted);
  const { socket, admission } = admitted;
  const verdict = decideRequest({ kind: 'https', admission }, context.policy());
  if (response.destroyed || !verdict.allowed) {
    socket.destroy();
    if (!response.destroyed && !verdict.allowed) fail(turnAway(context, 'connect', target, verdict));
    return;
  }
  response.once('close', () => socket.destroy());

  const { authorization: _placeholder, ...headers } = endToEnd(request.headers);
  const outgoing = send({
    method: request.method,
    path: url,
    headers: { ...headers, host: target.host },
    createConnection: () => secure(socket, target.host, context.policy().authorities),
  });
  outgoing.on('error', (error) => {
    if (!response.headersSent) fail({ status: 502, text: explainFailure(target.host, error) });
  });
  outgoing.once('close', () => response.headersSent || response.destroy());
  outgoing.once('response', (reply) => {
    const { statusCode = 0 } = reply;
    if (statusCode < 200) return void outgoing.destroy(new Error('bad status'));
    if (replaces(statusCode)) return void reply.on('error', () => {}).resume();
    const { 'transfer-encoding': _framing, ...replyHeaders } = endToEnd(reply.headers);
    pipeline(reply, response.writeHead(statusCode, replyHeaders), () => {});
  });
  (body ?? request).pipe(outgoing);
}
