import { addAbortSignal } from 'node:stream';
import { json } from 'node:stream/consumers';
import { messageOf } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { DeskAnswers, DeskReply, DeskRequest } from '../../protocol/desk.ts';
import { type DialProxy, openTunnel } from '../proxy-link.ts';

/** Rejects with words for the agent. */
export type AskDesk = <Request extends DeskRequest>(
  request: Request,
  signal: AbortSignal,
) => Promise<DeskAnswers[Request['ask']]>;

/** Each request has a tunnel of its own, so the server outlasts a restart of the proxy. */
export function askDesk(dial: DialProxy, run: string): AskDesk {
  return async <Request extends DeskRequest>(request: Request, signal: AbortSignal) => {
    const reply = (await exchange(dial, run, request, signal).catch((error) => {
      throw new Error(`lea's proxy did not answer (${messageOf(error)}). Try again in a moment.`);
    })) as DeskReply<DeskAnswers[Request['ask']]>;
    if ('error' in reply) throw new Error(reply.error);
    return reply.answer;
  };
}

async function exchange(dial: DialProxy, run: string, request: DeskRequest, signal: AbortSignal): Promise<unknown> {
  const tunnel = addAbortSignal(signal, await openTunnel(dial, `${INSIDE.proxyHost}:${INSIDE.deskPort}`, run));
  tunnel.write(`${JSON.stringify(request)}\n`);
  return json(tunnel);
}
