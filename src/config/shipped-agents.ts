// Apart from the agents' code, which neither the command line nor the watch on a workspace should have to load.

import otherLogins from '../../config/logins.json' with { type: 'json' };

/** Where an agent keeps the files that lea must guard. */
export interface AgentFiles {
  /** In a project: where it finds settings, hooks and commands. They are held, and a change to those is risky. */
  directories?: string[];
  /** It makes checkouts under `worktrees` in those, which are not held. */
  hasWorktrees?: true;
  /** In a project: the same, for single files. */
  files?: string[];
  /** What is hidden wherever it lies in a project. A `*` stands for part of a name. */
  secrets?: string[];
  /** In the home: a login of its own, which `lea doctor` and `lea prune` look for. */
  logins?: string[];
  /** In the home: conversations and downloads, which a task's home does not get. */
  history?: string[];
}

/** The agents that come with lea. Their code is in `agents/`. */
export const SHIPPED_AGENTS = {
  claude: {
    directories: ['.claude'],
    hasWorktrees: true,
    logins: ['.claude/.credentials.json'],
    history: ['.claude/projects', '.claude/history.jsonl', '.claude/file-history', '.claude/shell-snapshots'],
  },
  codex: {
    directories: ['.codex'],
    logins: ['.codex/auth.json'],
    history: ['.codex/sessions', '.codex/history.jsonl'],
  },
  // What it reads in a project is under `.github`, and is guarded with the files that several programs share.
  copilot: {
    secrets: ['.copilot/config.json', '.copilot/mcp-oauth-config'],
    logins: ['.copilot/config.json'],
    history: ['.cache/copilot', '.copilot/session-state'],
  },
  gemini: { directories: ['.gemini'], logins: ['.gemini/oauth_creds.json'], history: ['.gemini/tmp'] },
  kilo: {
    directories: ['.kilo', '.kilocode'],
    hasWorktrees: true,
    files: ['kilo.json', 'kilo.jsonc'],
    secrets: ['.kilocode/cli/config.json', '.local/share/kilo/auth.json'],
    logins: ['.local/share/kilo/auth.json'],
  },
  opencode: {
    directories: ['.opencode'],
    files: ['opencode.json', 'opencode.jsonc'],
    logins: ['.local/share/opencode/auth.json'],
  },
  pi: {
    directories: ['.pi'],
    secrets: ['.pi/agent/auth.json', '.pi/agent/mcp-auth.json'],
    logins: ['.pi/agent/auth.json'],
    history: ['.pi/agent/sessions'],
  },
  qwen: {
    directories: ['.qwen'],
    hasWorktrees: true,
    secrets: ['.qwen/oauth_creds.json', '.qwen/mcp-oauth-tokens*.json'],
    logins: ['.qwen/oauth_creds.json'],
    history: ['.qwen/projects', '.qwen/tmp'],
  },
} satisfies Record<string, AgentFiles>;

/** All the agents' paths of one kind. */
export function agentPaths(kind: Exclude<keyof AgentFiles, 'hasWorktrees'>): string[] {
  return Object.values<AgentFiles>(SHIPPED_AGENTS).flatMap((agent) => agent[kind] ?? []);
}

/** Where a home can hold a login: an agent's, or another program's. */
export function loginPaths(): string[] {
  return [...agentPaths('logins'), ...otherLogins];
}

export function agentWorktrees(): string[] {
  return Object.values<AgentFiles>(SHIPPED_AGENTS).flatMap(({ directories = [], hasWorktrees }) =>
    hasWorktrees ? directories.map((directory) => `${directory}/worktrees`) : [],
  );
}
