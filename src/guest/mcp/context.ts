import type { AskProxy } from './ask-proxy.ts';

/** What the server's instructions and tools are made from. */
export interface McpContext {
  /** The id of the agent's run. */
  run: string;
  ask: AskProxy;
  /** By tool, where it has several locks. */
  lockInstances?: Record<string, string[]>;
}
