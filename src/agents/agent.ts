import type { Shape } from '../policy/api/shapes.ts';
import type { CommandRules } from '../policy/commands/call.ts';
import type { Environment } from '../policy/environment.ts';
import type { Lock } from '../policy/locks.ts';
import type { Seed } from '../protocol/seed.ts';

export type Autonomy = CommandRules['autonomy'];

/** A provider, as the forwarder serves it. */
export interface ModelAccess {
  provider: string;
  shape: Shape;
  /** Stands for the provider's base URL. */
  url: string;
}

export interface AgentSituation {
  /** The agent's own `node_modules`, inside the sandbox. */
  modules: string;
  /** The same, on the host. */
  installed: string;
  /** As Node names it: `x64` or `arm64`. */
  arch: string;
  directory: string;
  workspace: string;
  /** Undefined when there is no key, and the agent is to use a login of its own. */
  api: ModelAccess | undefined;
  model: string | undefined;
  effort: string | undefined;
  /** The base URL for OTLP over HTTP, if the user has a collector. */
  collector: string | undefined;
  /** The forwarder refuses a request that offers the provider's web search. */
  modelOnly: boolean;
  autonomy: Autonomy;
  locks?: Lock[];
  args: string[];
}

export interface AgentLaunch {
  command: string[];
  env: Environment;
  seeds: Seed[];
}

/** What is added to a launch to make the agent speak the Agent Client Protocol. */
export interface AcpMode extends Partial<Omit<AgentLaunch, 'command'>> {
  args?: string[];
  /** An npm package that speaks for the agent, and the variable that tells it which program to start. */
  adapter?: { package: string; pinned: string; variable: string };
}

/** What lea needs to know to install and start one agent. */
export interface Agent {
  title: string;
  package: string;
  /** The version that lea is tested with. An agent that the user has added has none. */
  pinned?: string;
  /** The first Node that can run it, if lea runs on older ones. */
  oldestNode?: string;
  /** The APIs that it speaks. */
  shapes: Shape[];
  /** Unless the user names a provider, it gets the first of these that has a key. */
  providers: [string, ...string[]];
  /** The values that `--effort` can have, where the agent would drop any other. Otherwise the provider judges. */
  efforts?: string[];
  /** Read-only files outside the home, by path. They bring lea's instructions beside the user's and the project's. */
  systemFiles(instructions: string, autonomy: Autonomy): Record<string, string>;
  /** Only for an agent that runs lea's hook: the argument, if any, that could switch it off. */
  hookSwitch?(args: string[]): string | undefined;
  /** What it does that its hook cannot see, if that rules out any autonomy but `full`. */
  hookGap?: string;
  /** Its launch does not give it lea's MCP server. */
  lacksMcp?: true;
  /** The option that opens its conversation with a prompt, unless a plain argument does. */
  promptOption?: string;
  /** The file to run, relative to `node_modules`; or, for an added agent, the one that names it. */
  program(arch: string): string;
  acp?: AcpMode;
  launch(target: AgentSituation): AgentLaunch;
}
