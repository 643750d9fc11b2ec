import type { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../errors.ts';
import { followLinks } from '../protocol/follow.ts';
import { HOOK_SECONDS, type HookReply, type HookRequest, LONGEST_SUBJECT } from '../protocol/hook.ts';
import { isTable } from '../protocol/seed.ts';
import { type DialProxy, openRoute } from './proxy-link.ts';
import { toolCallOf } from './tool-calls.ts';

const MOST_ROUNDS = 32;

/** Why the tool call on `input` may not go ahead, or undefined when the proxy has said that it may. */
export function objectionTo(
  input: Readable,
  dial: DialProxy,
  run: string,
  patienceMs = HOOK_SECONDS.own * 1000,
): Promise<string | undefined> {
  return Promise.race([
    consult(input, dial, run).catch((error) => `It could not be judged: ${messageOf(error)}.`),
    sleep(patienceMs, 'The proxy did not answer in time.'),
  ]);
}

async function consult(input: Readable, dial: DialProxy, run: string): Promise<string | undefined> {
  const event = await json(input);
  const request: HookRequest = { call: toolCallOf(event), links: [] };
  if (request.call.kind === 'other' && isTable(event))
    request.input = JSON.stringify(event.tool_input ?? {}).slice(0, LONGEST_SUBJECT);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const tunnel = await openRoute(dial, { name: 'hook', run });
    tunnel.write(`${JSON.stringify(request)}\n`);
    const reply = (await json(tunnel)) as HookReply;
    if ('refusal' in reply) return String(reply.refusal);
    if ('allowed' in reply && reply.allowed === true) return undefined;
    if (!('follow' in reply)) throw new Error('the answer is malformed');
    for (const path of reply.follow) request.links.push([path, followLinks(path) ?? null]);
  }
  throw new Error('it has too many paths');
}
