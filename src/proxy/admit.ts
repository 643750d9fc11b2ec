import type { Duplex } from 'node:stream';
import { formatAuthority, type Target } from '../policy/hosts.ts';
import { decideRequest, type RequestOf } from '../policy/requests/decide.ts';
import type { Admission } from '../policy/requests/direct.ts';
import { explainRefusal, type Refusal } from '../policy/verdict.ts';
import type { ProxyContext } from './context.ts';
import type { Answer } from './http.ts';
import { explainFailure, type Reached, Refused, reach } from './reach.ts';

export type Action = 'connect' | 'http';

export interface Admitted extends Reached {
  admission: Admission;
}

/** Decides on a request to leave, records the verdict, and gives either a connection or the answer to send. */
export async function admit(
  context: ProxyContext,
  request: RequestOf<'tunnel'> | RequestOf<'http'>,
  client: Duplex,
): Promise<Admitted | Answer> {
  const action = request.kind === 'http' ? 'http' : 'connect';
  const decide = () => decideRequest<'tunnel' | 'http'>(request, context.policy());
  const first = decide();
  const isGone = () => client.destroyed || client.readableEnded;
  const verdict =
    first.allowed || !context.policy().egress.asks ? first : await context.unlisted.settle(first, decide, isGone);
  if (!verdict.allowed) return turnAway(context, action, request.target, verdict);
  const { target } = verdict;
  try {
    const reached = await reach(context, target, verdict, action === 'http');
    context.record({ type: 'egress', action, ...target }, verdict);
    context.connections.keepWhile(reached.socket, () => {
      const now = decideRequest({ kind: 'tunnel', target }, context.policy());
      return now.allowed && (verdict.reach !== 'internal' || now.reach === 'internal');
    });
    return { ...reached, admission: verdict };
  } catch (error) {
    if (error instanceof Refused) return turnAway(context, action, target, error.refusal);
    context.record({ type: 'egress', action, ...target }, verdict);
    return { status: 502, text: explainFailure(formatAuthority(target), error) };
  }
}

export function turnAway(context: ProxyContext, action: Action, target: Target | undefined, refusal: Refusal): Answer {
  context.record({ type: 'egress', action, ...target }, refusal);
  return { status: 403, text: explainRefusal(target?.host ?? 'the request', refusal) };
}
