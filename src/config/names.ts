// Apart from the schema, so that the command line can be parsed without loading it.

import { SHIPPED_AGENTS } from './shipped-agents.ts';

export type AgentName = keyof typeof SHIPPED_AGENTS;
export const AGENT_NAMES = Object.keys(SHIPPED_AGENTS) as readonly AgentName[];

export function isAgentName(name: string): name is AgentName {
  return AGENT_NAMES.some((each) => each === name);
}

/** The words that `lea WORD` already has a meaning for, and an added agent therefore cannot have as its name. */
export const COMMAND_NAMES: readonly string[] = `
  accept acp agents apply approvals approve attach audit build completion config df diff doctor drop egress estop forward
  github help init install key kill kube lea logins logs ls mcp prune ps reject resume rm run shell snapshots ssh-key stop
  sync tasks trust undo usage wait watch web`
  .trim()
  .split(/\s+/);

export const AUTONOMY_LEVELS = ['full', 'supervised', 'read-only'] as const;

/** What must be known of a backend without loading it. */
interface BackendTraits {
  /** The program that builds its walls, if it is found on `PATH`. */
  program?: string;
  /** The others show the host's programs. */
  hasImage: boolean;
  /** Whether it can show one directory or file in place of another. */
  substitutes: boolean;
}

export const BACKENDS = {
  docker: { hasImage: true, substitutes: true },
  bubblewrap: { program: 'bwrap', hasImage: false, substitutes: true },
  firejail: { program: 'firejail', hasImage: false, substitutes: false },
  kubernetes: { hasImage: true, substitutes: true },
} satisfies Record<string, BackendTraits>;
export type BackendName = keyof typeof BACKENDS;
export const BACKEND_NAMES = Object.keys(BACKENDS) as readonly BackendName[];

export function hasImage(backend: BackendName): boolean {
  return BACKENDS[backend].hasImage;
}

export function canSubstitute(backend: BackendName): boolean {
  return BACKENDS[backend].substitutes;
}

export const TOOLCHAIN_NAMES = ['python', 'rust', 'go', 'java', 'ruby'] as const;
export type ToolchainName = (typeof TOOLCHAIN_NAMES)[number];

export const LOCK_TOOLS = ['locksql', 'lockmq', 'lockfile', 'locklog'] as const;
export type LockTool = (typeof LOCK_TOOLS)[number];
