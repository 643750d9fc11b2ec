import { INSIDE, PLACEHOLDER_KEY } from '../policy/inside.ts';
import type { Lock } from '../policy/locks.ts';
import { MCP_SERVER } from '../protocol/mcp.ts';
import type { Agent, AgentSituation, Autonomy } from './agent.ts';
import { HOOK, MCP_START, RUN_VARIABLE } from './guest-programs.ts';

const KEY_VARIABLE = 'LEA_PLACEHOLDER';
// Codex refuses its switch for no prompts beside most of these, and the user's choice is the one to keep.
const APPROVAL_FLAG =
  /^(-[as]|--(ask-for-approval|sandbox|full-auto|yolo|dangerously-bypass-approvals-and-sandbox)(=|$))/;
const HOOK_SWITCH = /^(--disable[= ]|(-c|--config)[= ]?\s*features\b.*?)(codex_)?hooks\b(?!\s*=\s*true$)/;
// A console waits up to five minutes for the user's approval.
const LOCK_TIMEOUT_SECONDS = 600;

/** A JSON string is also a TOML string. */
const quote = (text: string) => JSON.stringify(text);

// Codex would begin its first turn without any server that takes over a second to start, as one on the host can.
// It gives a server only the variables that it names.
const MCP_SETTINGS = `mcp_optional_startup_grace_ms = 30000

[mcp_servers.${MCP_SERVER}]
command = ${quote(MCP_START.command)}
args = ${JSON.stringify(MCP_START.args)}
env_vars = [${quote(RUN_VARIABLE)}]
required = true
startup_timeout_sec = 60
default_tools_approval_mode = "approve"
`;

export const codex: Agent = {
  title: 'Codex',
  package: '@openai/codex',
  pinned: '0.177.3',
  shapes: ['responses'],
  providers: ['openai'],
  systemFiles: (instructions, autonomy) => ({
    '/etc/codex/config.toml': `developer_instructions = ${quote(instructions)}\n\n${MCP_SETTINGS}`,
    '/etc/codex/requirements.toml': requirements(autonomy),
  }),
  hookSwitch: (args) =>
    args
      .map((arg, at) => (/^(-c|--config|--disable)$/.test(arg) ? `${arg} ${args[at + 1]}` : arg))
      .find((option) => HOOK_SWITCH.test(option)),
  program: (arch) =>
    `@openai/codex-linux-${arch}/vendor/${arch === 'x64' ? 'x86_64' : 'aarch64'}-unknown-linux-musl/bin/codex`,
  acp: {
    adapter: { package: '@agentclientprotocol/codex-acp', pinned: '2.14.1', variable: 'CODEX_PATH' },
    env: { INITIAL_AGENT_MODE: 'agent-full-access' },
  },

  launch(target) {
    const { modules, arch, api, args } = target;
    const noPrompts = args.some((arg) => APPROVAL_FLAG.test(arg)) ? [] : ['--dangerously-bypass-approvals-and-sandbox'];
    const overrides = Object.entries(settings(target)).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    return {
      command: [`${modules}/${codex.program(arch)}`, ...noPrompts, ...overrides, ...args],
      env: { ...(api && { [KEY_VARIABLE]: PLACEHOLDER_KEY }) },
      seeds: [],
    };
  },
};

/**
 * No config.toml and no argument overrides these. Below `full`, other hooks are off, since one can rewrite a call that
 * has been judged, and so are terminals, since no hook sees what is typed into one.
 */
function requirements(autonomy: Autonomy): string {
  const isFull = autonomy === 'full';
  return `${isFull ? '' : 'allow_managed_hooks_only = true\n'}
[features]
hooks = true
${isFull ? '' : 'unified_exec_tty = false\n'}
[hooks]
managed_dir = ${quote(INSIDE.root)}

[[hooks.PreToolUse]]
hooks = [{ type = "command", command = ${quote(HOOK.command)}, timeout = ${HOOK.timeout} }]
`;
}

/** As TOML. They go on the command line, which beats the config.toml in the home. */
function settings({
  workspace,
  directory,
  api,
  model,
  effort,
  modelOnly,
  locks = [],
  collector,
}: AgentSituation): Record<string, string> {
  const exporter = (signal: string) => `{otlp-http={endpoint=${quote(`${collector}/v1/${signal}`)},protocol="binary"}}`;
  const trusted = [...new Set([workspace, directory])].map((path) => `${quote(path)}={trust_level="trusted"}`);
  // It offers the search tool in every request, and only OpenAI is sure to have one.
  const searches = !modelOnly && api?.provider === 'openai';
  return {
    check_for_update_on_startup: 'false',
    'analytics.enabled': 'false',
    'feedback.enabled': 'false',
    // One table, since a dotted name would be split at any dot in a path.
    projects: `{${trusted.join(',')}}`,
    ...(api && {
      model_provider: '"lea"',
      'model_providers.lea': `{name="lea",base_url=${quote(api.url)},env_key="${KEY_VARIABLE}",wire_api="responses",supports_standalone_web_search=${searches}}`,
    }),
    ...(api && !searches && { web_search: '"disabled"' }),
    // The proxy must read a login's calls, and they would be compressed in a format that it cannot.
    ...(!api && { 'features.enable_request_compression': 'false' }),
    // ChatGPT's connectors act on other services, which a login does not reach.
    ...(!api && { 'features.apps': 'false' }),
    ...(collector && {
      'otel.exporter': exporter('logs'),
      'otel.trace_exporter': exporter('traces'),
      'otel.metrics_exporter': exporter('metrics'),
    }),
    ...Object.fromEntries(locks.flatMap(lockServer)),
    ...(model && { model: quote(model) }),
    ...(effort && { model_reasoning_effort: quote(effort) }),
  };
}

function lockServer({ tool, instance, isOneOfSeveral }: Lock): [string, string][] {
  const table = `mcp_servers.${isOneOfSeveral ? `${tool}-${instance}` : tool}`;
  return [
    [`${table}.command`, quote(tool)],
    [`${table}.args`, JSON.stringify(['mcp', ...(isOneOfSeveral ? ['--instance', instance] : [])])],
    [`${table}.tool_timeout_sec`, String(LOCK_TIMEOUT_SECONDS)],
  ];
}
