import { addAbortSignal } from 'node:stream';
import { json } from 'node:stream/consumers';
import { messageOf } from '../../errors.ts';
import type { McpAnswers, McpReply, McpRequest } from '../../protocol/mcp.ts';
import { type DialProxy, openRoute } from '../proxy-link.ts';

/** Rejects with words for the agent. */
export type AskProxy = <Request extends McpRequest>(
  request: Request,
  signal: AbortSignal,
) => Promise<McpAnswers[Request['ask']]>;

/** Each request has a tunnel of its own, so the server outlasts a restart of the proxy. */
export function askProxy(dial: DialProxy, run: string): AskProxy {
  return async <Request extends McpRequest>(request: Request, signal: AbortSignal) => {
    const reply = (await exchange(dial, run, request, signal).catch((error) => {
      throw new Error(`lea's proxy did not answer (${messageOf(error)}). Try again in a moment.`);
    })) as McpReply<McpAnswers[Request['ask']]>;
    if ('error' in reply) throw new Error(reply.error);
    return reply.answer;
  };
}

async function exchange(dial: DialProxy, run: string, request: McpRequest, signal: AbortSignal): Promise<unknown> {
  const tunnel = addAbortSignal(signal, await openRoute(dial, { name: 'mcp', run }));
  tunnel.write(`${JSON.stringify(request)}\n`);
  return json(tunnel);
}
