import * as z from 'zod';
import type { McpToolName } from '../../protocol/mcp.ts';
import { BUS, LONGEST_DESTINATION } from '../../protocol/mcp.ts';
import type { McpContext } from './context.ts';
import { tellAgents, tellDelivery, tellExplanation, tellRefusals, tellSent } from './wording.ts';

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  description: string;
  input: Input;
  isReadOnly: boolean;
  call(args: z.infer<Input>, signal: AbortSignal): Promise<string>;
}

const tool = <Input extends z.ZodObject>(definition: Tool<Input>): Tool => definition;

export function toolsFor({ run, ask }: McpContext): Record<McpToolName, Tool> {
  return {
    explain_refusal: tool({
      description:
        "Tells whether the sandbox's proxy refuses a host, why, and which command the user can run to allow it. Without a host, lists the recent refusals. Connects to nothing.",
      input: z.object({ host: z.string().max(LONGEST_DESTINATION).optional().describe('A host, host:port or URL') }),
      isReadOnly: true,
      call: async ({ host }, signal) =>
        host
          ? tellExplanation(await ask({ ask: 'explain', destination: host }, signal))
          : tellRefusals(await ask({ ask: 'refusals' }, signal)),
    }),
    list_agents: tool({
      description: 'Lists the other agents that the user has running in this sandbox, with their ids, and gives yours.',
      input: z.object({}),
      isReadOnly: true,
      call: async (_args, signal) => tellAgents(run, await ask({ ask: 'agents' }, signal)),
    }),
    send_message: tool({
      description: 'Sends a message to another agent in this sandbox. It sees it when it next calls read_messages.',
      input: z.object({
        to: z.string().max(100).describe('An id from list_agents, or a name such as "codex" if only one agent has it'),
        text: z
          .string()
          .min(1)
          .max(BUS.characters, `A message has at most ${BUS.characters} characters. Put more in a file, and name it.`),
      }),
      isReadOnly: false,
      call: async ({ to, text }, signal) => tellSent(await ask({ ask: 'send', to, text }, signal)),
    }),
    read_messages: tool({
      description: 'Gives the messages that other agents have sent you, oldest first. Each is given once.',
      input: z.object({
        wait_seconds: z.number().min(0).max(BUS.waitSeconds).optional().describe('How long to wait if there is none'),
      }),
      isReadOnly: false,
      call: async ({ wait_seconds = 0 }, signal) =>
        tellDelivery(await ask({ ask: 'read', waitSeconds: wait_seconds }, signal)),
    }),
  };
}
