import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Target } from '../policy/hosts.ts';
import { type Opening, readOpening } from '../policy/opening.ts';
import { decideRequest } from '../policy/requests/decide.ts';
import { splice } from '../system/splice.ts';
import { type Admitted, admit, turnAway } from './admit.ts';
import { BulkSocket } from './bulk-socket.ts';
import type { ProxyContext } from './context.ts';
import { answerAndClose, ESTABLISHED } from './http.ts';

const TLS_ACCESS_DENIED = Buffer.from([0x15, 3, 3, 0, 2, 2, 49]);

/** Takes over a tunnel that turns out to carry plain HTTP, whose every request must be checked. */
export type ServeHttp = (client: Duplex, admitted: Admitted) => void;

/** Answers a CONNECT. Nothing that the client sends is passed on until its first bytes have been checked. */
export async function openTunnel(
  context: ProxyContext,
  client: Duplex,
  target: Target | undefined,
  serveHttp: ServeHttp,
): Promise<void> {
  const admitted = await admit(context, { kind: 'tunnel', target }, client);
  if ('status' in admitted) return answerAndClose(client, admitted);
  const { socket: upstream, admission } = admitted;
  client.write(ESTABLISHED);
  if (admission.reach === 'host') return splice(client, upstream);

  // Where any protocol is allowed, the server may be the one that speaks first.
  const isRaw = admission.tunnel.includes('other');
  if (isRaw) upstream.pipe(client);
  const opening = await awaitOpening(client, upstream, isRaw ? undefined : context.limits.handshakeMs);
  if (isRaw) upstream.unpipe(client);

  if (!opening) {
    upstream.destroy();
    return void client.end(() => client.destroy());
  }
  const verdict = decideRequest({ kind: 'opening', admission, opening }, context.policy());
  if (!verdict.allowed) {
    upstream.destroy();
    const answer = turnAway(context, 'connect', target, verdict);
    if (opening.protocol === 'http') return answerAndClose(client, answer);
    return void client.end(opening.protocol === 'tls' ? TLS_ACCESS_DENIED : `${answer.text}\r\n`, () =>
      client.destroy(),
    );
  }

  context.connections.keepWhile(client, () => {
    const now = decideRequest({ kind: 'tunnel', target }, context.policy());
    return now.allowed && now.tunnel.includes(opening.protocol);
  });
  if (opening.protocol === 'http') return serveHttp(client, admitted);
  splice(client, upstream);
  if (upstream instanceof BulkSocket && client instanceof Socket) upstream.shortcutTo(client);
}

/** Reads until the protocol shows, then puts the bytes back. Undefined if either side leaves or time runs out. */
function awaitOpening(client: Duplex, upstream: Duplex, timeoutMs: number | undefined): Promise<Opening | undefined> {
  return new Promise((resolve) => {
    let bytes = Buffer.alloc(0);
    const giveUp = () => finish(undefined);
    const deadline = timeoutMs === undefined ? undefined : setTimeout(giveUp, timeoutMs);
    const take = (chunk: Buffer) => {
      bytes = Buffer.concat([bytes, chunk]);
      const opening = readOpening(bytes);
      if (opening) finish(opening);
    };
    const finish = (opening: Opening | undefined) => {
      clearTimeout(deadline);
      client.off('data', take).off('end', giveUp).off('close', giveUp).pause();
      upstream.off('close', giveUp);
      if (opening) client.unshift(bytes);
      resolve(opening);
    };
    if (client.destroyed || client.readableEnded || upstream.destroyed) return giveUp();
    client.on('data', take).once('end', giveUp).once('close', giveUp).resume();
    upstream.once('close', giveUp);
  });
}
