import type { Duplex } from 'node:stream';
import * as z from 'zod';
import { messageOf } from '../errors.ts';
import { refuse } from '../policy/verdict.ts';
import type { HookReply, HookRequest } from '../protocol/hook.ts';
import { commandRules, explainDecision, supervise } from '../protocol/supervise.ts';
import { Tally } from '../protocol/tally.ts';
import type { ProxyContext } from './context.ts';
import type { HostTools } from './mcp/host-tools.ts';
import { readRequest } from './request-line.ts';

const common = { tool: z.string().max(200), cwd: z.string().startsWith('/') };
const requestSchema = z.object({
  call: z.discriminatedUnion('kind', [
    z.object({ ...common, kind: z.literal('shell'), line: z.string() }),
    z.object({ ...common, kind: z.literal('file'), access: z.enum(['read', 'write']), paths: z.array(z.string()) }),
    z.object({ ...common, kind: z.literal('other'), access: z.enum(['read', 'write', 'unknown']) }),
  ]),
  input: z.string().optional(),
  links: z.array(z.tuple([z.string(), z.string().nullable()])),
}) satisfies z.ZodType<HookRequest>;

/** Answers an agent's hook about one tool call. */
export async function serveHook(
  context: ProxyContext,
  hostTools: HostTools,
  client: Duplex,
  claimedRun = '',
): Promise<void> {
  const run = /^[0-9a-f]{12}$/.test(claimedRun) ? { run: claimedRun } : {};
  const reply = await readRequest(client, requestSchema, context.limits.handshakeMs)
    .then((request) => decide(context, hostTools, request, run, () => client.destroyed || client.readableEnded))
    .catch((error): HookReply => {
      context.record({ type: 'command', action: 'unknown', ...run }, refuse('command', 'it could not be judged'));
      return { refusal: `It could not be judged: ${messageOf(error)}` };
    });
  client.end(`${JSON.stringify(reply)}\n`, () => client.destroy());
}

async function decide(
  context: ProxyContext,
  hostTools: HostTools,
  { call, input, links }: HookRequest,
  run: { run?: string },
  isGone: () => boolean,
): Promise<HookReply> {
  const { judgeCall } = await import('../policy/commands/judge.ts');
  const policy = () => context.policy().commands;
  const known = new Map(links);
  const follow = new Set<string>();
  const resolve = (path: string) => known.get(path) ?? undefined;

  // A rehearsal in which nothing is a link gathers all the paths to ask about at once.
  judgeCall(call, commandRules(policy(), context.stops()), (path) => {
    if (known.has(path)) return resolve(path);
    follow.add(path);
    return path;
  });
  if (follow.size > 0) return { follow: [...follow] };

  const decision = await supervise(
    call,
    {
      policy,
      stops: () => context.stops(),
      judge: (rules) => judgeCall(call, rules, resolve),
      ask: (inquiry) => context.questions.ask(inquiry, { isGone }),
      tally: new Tally(context.files, 'log'),
      exclusively: async (count) => count(),
    },
    input,
  );
  const attempt = { type: 'command', action: decision.summary, ...run } as const;
  if (decision.allowed) {
    context.record(attempt, { allowed: true, rule: decision.rule });
    hostTools.expect(call, input, decision.rule);
    return { allowed: true };
  }
  // The full reason can quote an argument, which may be a secret.
  context.record(attempt, refuse(decision.code, decision.rule));
  return { refusal: `${explainDecision(decision)} ${decision.fix ?? ''}`.trimEnd() };
}
