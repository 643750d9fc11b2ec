// Apart from the schema, so that the command line can be parsed without loading it.

export const AGENT_NAMES = ['claude', 'codex', 'gemini', 'opencode'] as const;
export type AgentName = (typeof AGENT_NAMES)[number];

export const AUTONOMY_LEVELS = ['full', 'supervised', 'read-only'] as const;

export const BACKEND_NAMES = ['docker', 'bubblewrap', 'firejail'] as const;
export type BackendName = (typeof BACKEND_NAMES)[number];

export const TOOLCHAIN_NAMES = ['python', 'rust', 'go', 'java', 'ruby'] as const;
export type ToolchainName = (typeof TOOLCHAIN_NAMES)[number];

export const LOCK_TOOLS = ['locksql', 'lockmq', 'lockfile', 'locklog'] as const;
export type LockTool = (typeof LOCK_TOOLS)[number];
