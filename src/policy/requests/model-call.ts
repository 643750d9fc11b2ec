import { decideInference } from '../api/inference.ts';
import type { ApiCall } from '../api/shapes.ts';
import { type Refusal, refuse } from '../verdict.ts';
import { type Facts, type MissingFact, type RequestRefusal, type RequestRules, TOO_LARGE } from './request.ts';

const MAX_BODY_BYTES = 48 * 1024 * 1024;

/** Judges the body of an inference call, whoever pays. Gives the body to send, and the model if it is to be counted. */
export function checkModelCall(
  { provider, method, call }: { provider: string; method: string; call: ApiCall },
  { egress, routes, tokensPerDay }: RequestRules,
  { body, spentToday }: Facts,
): { body: Buffer; model?: string } | Refusal | MissingFact {
  if (method !== 'POST') return { body: Buffer.alloc(0) };
  if (!body) return { needs: 'body', most: MAX_BODY_BYTES };
  if (body === TOO_LARGE) return refuse('bad-request', 'its body is too large');
  const allowRemoteFetch = routes[provider]?.allowRemoteFetch ?? false;
  const inference = decideInference(call, body, { provider, allowRemoteFetch, modelOnly: egress.modelOnly });
  if (!inference.allowed) return inference;
  if (!call.metered) return { body: inference.body };
  return (tokensPerDay !== null && checkBudget(spentToday(), tokensPerDay)) || inference;
}

/** Turned down at once, so that the client falls back to HTTP, where the proxy can see what is asked. */
export function refuseWebSocket(): RequestRefusal {
  return { ...refuse('websocket', 'this API is reached over HTTP, not WebSockets'), status: 426 };
}

function checkBudget(spent: number | undefined, budget: number): Refusal | undefined {
  if (spent === undefined) return refuse('budget', "today's count of tokens cannot be read; lea usage says why");
  if (spent < budget) return undefined;
  return refuse(
    'budget',
    `this workspace has used ${spent} of its ${budget} tokens for today (UTC); see budget.tokensPerDay`,
  );
}
