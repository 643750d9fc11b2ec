import type { Duplex } from 'node:stream';
import { decideEgress, type Grant } from '../policy/egress.ts';
import { formatAuthority, type Target } from '../policy/hosts.ts';
import { explainRefusal, type Refusal, refuse } from '../policy/verdict.ts';
import type { ProxyContext } from './context.ts';
import type { Answer } from './http.ts';
import { explainFailure, type Reached, Refused, reach } from './reach.ts';

export type Action = 'connect' | 'http';

export interface Admitted extends Reached {
  target: Target;
  grant: Grant;
}

/** Decides on a request to leave, records the verdict, and gives either a connection or the answer to send. */
export async function admit(
  context: ProxyContext,
  action: Action,
  target: Target | undefined,
  client: Duplex,
): Promise<Admitted | Answer> {
  if (!target) return turnAway(context, action, undefined, refuse('bad-host', 'it names no valid host and port'));
  const decide = () => decideEgress(target, context.policy().egress);
  const first = decide();
  const isGone = () => client.destroyed || client.readableEnded;
  const verdict =
    first.allowed || !context.policy().egress.asks ? first : await context.unlisted.settle(first, decide, isGone);
  if (!verdict.allowed) return turnAway(context, action, target, verdict);
  if (action === 'http' && !verdict.plain)
    return turnAway(context, action, target, refuse('protocol', 'only SSH may go there'));
  try {
    const reached = await reach(context, target, verdict, action === 'http');
    context.record({ type: 'egress', action, ...target }, verdict);
    context.connections.keepWhile(reached.socket, () => {
      const now = decide();
      return now.allowed && (verdict.reach !== 'internal' || now.reach === 'internal');
    });
    return { ...reached, target, grant: verdict };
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
