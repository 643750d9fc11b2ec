import type { Duplex } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { ToolCall } from '../../policy/commands/call.ts';
import { nameOf, plainName, refuseHostTool } from '../../policy/host-tools.ts';
import { explainRefusal, refuse, type Verdict } from '../../policy/verdict.ts';
import { HOOK_SECONDS, LONGEST_SUBJECT } from '../../protocol/hook.ts';
import { HOST_MCP, type HostRequest } from '../../protocol/host-mcp.ts';
import type { McpReply } from '../../protocol/mcp.ts';
import { supervise } from '../../protocol/supervise.ts';
import { Tally } from '../../protocol/tally.ts';
import type { ProxyContext } from '../context.ts';

const MOST_PASSES = 64;

/** A call that was judged when an agent's hook announced it. It is good for one call with the same arguments. */
interface Pass {
  key: string;
  rule: string;
  expires: number;
}

/** Judges, logs and passes on the requests for MCP servers that run on the host. It needs no hook to have run. */
export class HostTools {
  readonly #context: ProxyContext;
  #passes: Pass[] = [];
  #underWay = 0;

  constructor(context: ProxyContext) {
    this.#context = context;
  }

  /** Notes a call that was allowed, so that it is not asked about or counted again when it comes. */
  expect(call: ToolCall, input: string | undefined, rule: string): void {
    // The guest says what kind a call is, and any other kind is judged more mildly.
    if (call.kind !== 'other' || call.access !== 'unknown' || input === undefined) return;
    const isHosted = (server: string) => plainName(call.tool).startsWith(plainName(nameOf({ server, tool: '' })));
    if (!this.#context.policy().hostServers.some(isHosted)) return;
    const pass = { key: keyOf(call.tool, input), rule, expires: performance.now() + HOOK_SECONDS.own * 1000 };
    this.#passes = [...this.#passes, pass].slice(-MOST_PASSES);
  }

  async serve(request: HostRequest, claimedRun: string, client: Duplex): Promise<McpReply> {
    const name = nameOf(request);
    const attempt = {
      type: 'mcp',
      action: name,
      ...(/^[0-9a-f]{12}$/.test(claimedRun) && { run: claimedRun }),
    } as const;
    this.#underWay++;
    try {
      const verdict = await this.#decide(request, client);
      this.#context.record(attempt, verdict);
      return verdict.allowed ? await this.#relay(request, client) : { error: explainRefusal(name, verdict) };
    } finally {
      this.#underWay--;
    }
  }

  #refusal(request: HostRequest) {
    return refuseHostTool(request, this.#context.policy(), this.#context.stops());
  }

  async #decide(request: HostRequest, client: Duplex): Promise<Verdict> {
    const refusal = this.#refusal(request);
    if (refusal) return refusal;
    if (this.#underWay > HOST_MCP.requests) return refuse('rate', `${HOST_MCP.requests} calls are under way already`);
    if (request.ask === 'host-tools') return { allowed: true, rule: 'mcp.host' };
    const verdict = await this.#judge(nameOf(request), JSON.stringify(request.input), client);
    // A stop may have come while it waited.
    return this.#refusal(request) ?? verdict;
  }

  async #judge(tool: string, input: string, client: Duplex): Promise<Verdict> {
    const wanted = keyOf(tool, input);
    const pass = this.#passes.find(({ key, expires }) => key === wanted && expires > performance.now());
    this.#passes = this.#passes.filter((other) => other !== pass);
    if (pass) return { allowed: true, rule: pass.rule };

    const context = this.#context;
    const { judgeCall } = await import('../../policy/commands/judge.ts');
    const call: ToolCall = { kind: 'other', access: 'unknown', tool, cwd: '/' };
    const decision = await supervise(
      call,
      {
        policy: () => context.policy().commands,
        stops: () => context.stops(),
        judge: (rules) => judgeCall(call, rules, () => undefined),
        ask: (inquiry) => context.questions.ask(inquiry, { isGone: () => isGone(client) }),
        tally: new Tally(context.files, 'log'),
        exclusively: async (count) => count(),
      },
      input,
    );
    return decision.allowed
      ? decision
      : refuse(decision.code, `${decision.reason.replace(/\.$/, '')} (rule: ${decision.rule})`);
  }

  /** Closing the stream cancels the call. */
  async #relay(request: HostRequest, client: Duplex): Promise<McpReply> {
    const stream = await this.#context.portRelay.dialHostServers();
    const cancel = () => stream.destroy();
    client.once('end', cancel).once('close', cancel);
    this.#context.connections.keepWhile(stream, () => !isGone(client) && !this.#refusal(request));
    try {
      return (await json(stream.end(JSON.stringify(request)))) as McpReply;
    } catch {
      const refusal = this.#refusal(request);
      return { error: refusal ? explainRefusal(nameOf(request), refusal) : "lea's monitor did not answer." };
    }
  }
}

/** The hook cuts long arguments short. Those are too long to be approved, so an approval is always of the whole. */
function keyOf(tool: string, input: string): string {
  return `${plainName(tool)} ${input.slice(0, LONGEST_SUBJECT)}`;
}

function isGone(client: Duplex): boolean {
  return client.destroyed || client.readableEnded;
}
