import { basename, isAbsolute } from 'node:path';
import { RUN_VARIABLE } from '../../agents/guest-programs.ts';
import type { CarryServer } from '../../agents/host-settings/servers.ts';
import { hasImage } from '../../config/names.ts';
import { isWithin } from '../../policy/paths.ts';
import { HOOK_SECONDS } from '../../protocol/hook.ts';
import { HOST_MCP, type SettingsAgent } from '../../protocol/host-mcp.ts';
import type { Table } from '../../protocol/seed.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import { waypoints } from '../../system/links.ts';

/** Names the script that starts lea's MCP programs, which is not at the same path on every backend. */
export const SCRIPT_VARIABLE = 'LEA_MCP_SCRIPT';

/** The members of an entry that say how the agent treats a server, and not how it is reached. */
const KEPT =
  /^(enabled|required|(en|dis)abled_tools|tools|default_tools_approval_mode|(startup_|tool_)?timeout(_sec|_ms)?|alwaysLoad)$/;
/** People give these by their full path, to suit a desktop app's PATH. Any copy will do. */
const LAUNCHERS = ['node', 'npx', 'npm', 'pnpm', 'uv', 'uvx'];

/** Gives the sandbox a stand-in for each server that runs on the host, and the others with paths that hold inside. */
export function carrierFor({ resolved, view, choice }: Launch, home: string): CarryServer {
  const isMounted = (path: string) => view.listed.some(({ real }) => isWithin(path, real));
  // A mount is at a directory's real path, and the home is another inside.
  const moved = (word: unknown) => {
    const path = typeof word === 'string' ? word.replace(/^\$\{HOME\}(?=\/)/, () => home) : '';
    const found = isAbsolute(path) ? [path, waypoints(path).at(-1) ?? path].find(isMounted) : undefined;
    return found ?? word;
  };
  return (agent, name, entry) => {
    if (resolved.settings.mcp.host.includes(name)) return standInFor(agent, name, entry);
    const { command, args, cwd } = entry;
    if (typeof command !== 'string') return entry;
    return {
      ...entry,
      command: hasImage(choice.name) && isLauncher(command) ? basename(command) : moved(command),
      ...(Array.isArray(args) && { args: args.map(moved) }),
      ...(cwd !== undefined && { cwd: moved(cwd) }),
    };
  };
}

/** Whether an image's own program of that name takes a host program's place. */
export function isLauncher(command: string): boolean {
  return /^(\/|\$\{HOME\})/.test(command) && LAUNCHERS.includes(basename(command));
}

function standInFor(agent: SettingsAgent, name: string, entry: Table): Table {
  const start = { command: '/bin/sh', args: ['-c', `exec /bin/sh "$${SCRIPT_VARIABLE}" "$@"`, 'lea', agent, name] };
  const kept = Object.fromEntries(Object.entries(entry).filter(([member]) => KEPT.test(member)));
  if (agent === 'claude') return { ...kept, type: 'stdio', ...start };
  const patience = {
    ...(!('startup_timeout_ms' in kept) && { startup_timeout_sec: HOST_MCP.startSeconds }),
    tool_timeout_sec: HOST_MCP.callSeconds + HOOK_SECONDS.own,
  };
  return { ...patience, ...kept, ...start, env_vars: [RUN_VARIABLE, SCRIPT_VARIABLE] };
}
