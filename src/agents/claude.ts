import { PLACEHOLDER_KEY } from '../policy/inside.ts';
import { MCP_SERVER } from '../protocol/mcp.ts';
import type { Agent, Autonomy } from './agent.ts';
import { findFlag } from './arguments.ts';
import { HOOK, MCP_START } from './guest-programs.ts';

const HOOK_SWITCH = /^--(bare|safe-mode|managed-settings)(?==|$)/;
// Otherwise the model has to search for a tool before it can call it.
const MCP_ENTRY = { ...MCP_START, alwaysLoad: true };
// The flag takes a list, so it goes before one that takes nothing, or it would swallow the prompt.
const MCP_FLAG = `--mcp-config=${JSON.stringify({ mcpServers: { [MCP_SERVER]: MCP_ENTRY } })}`;

// WebFetch would first ask Anthropic's API about each host, and that API is closed while lea adds a key.
const SETTINGS = { skipDangerousModePermissionPrompt: true, skipWebFetchPreflight: true };

/** These beat the user's settings, the project's, and `--settings`. */
function managedSettings(autonomy: Autonomy): object {
  return {
    hooks: { PreToolUse: [{ matcher: '*', hooks: [HOOK] }] },
    disableAllHooks: false,
    // Any settings file can set variables, and these would skip the hook or run something in its place.
    env: { CLAUDE_CODE_SIMPLE: '0', CLAUDE_CODE_SAFE_MODE: '0', CLAUDE_CODE_SHELL_PREFIX: '' },
    // Other hooks and skills run commands that nothing judges, and a hook can rewrite a call that has been judged.
    ...(autonomy !== 'full' && { allowManagedHooksOnly: true, disableSkillShellExecution: true }),
  };
}

export const claude: Agent = {
  title: 'Claude Code',
  package: '@anthropic-ai/claude-code',
  pinned: '2.1.358',
  shapes: ['messages', 'bedrock', 'vertex'],
  providers: ['anthropic'],
  efforts: ['low', 'medium', 'high', 'xhigh', 'max'],
  systemFiles: (instructions, autonomy) => ({
    '/etc/claude-code/CLAUDE.md': instructions,
    '/etc/claude-code/managed-settings.json': `${JSON.stringify(managedSettings(autonomy), null, 2)}\n`,
  }),
  hookSwitch: (args) => findFlag(args, HOOK_SWITCH),
  program: (arch) => `@anthropic-ai/claude-code-linux-${arch}/claude`,
  acp: {
    adapter: {
      package: '@agentclientprotocol/claude-agent-acp',
      pinned: '0.117.1',
      variable: 'CLAUDE_CODE_EXECUTABLE',
    },
    // The adapter takes its first mode from the settings alone.
    seeds: [{ path: '.claude/settings.json', merge: { permissions: { defaultMode: 'bypassPermissions' } } }],
  },

  launch({ modules, arch, directory, workspace, api, model, effort, collector, args }) {
    const trusted = { hasTrustDialogAccepted: true };
    return {
      command: [`${modules}/${claude.program(arch)}`, MCP_FLAG, '--dangerously-skip-permissions', ...args],
      env: {
        // As root, it refuses to skip its prompts without this.
        IS_SANDBOX: '1',
        DISABLE_AUTOUPDATER: '1',
        DISABLE_INSTALLATION_CHECKS: '1',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
        // It would try GitHub over SSH first, and lea would report the refusal.
        CLAUDE_CODE_PLUGIN_PREFER_HTTPS: '1',
        // It would ask before using ANTHROPIC_API_KEY.
        ...(api?.shape === 'messages' && { ANTHROPIC_BASE_URL: api.url, ANTHROPIC_AUTH_TOKEN: PLACEHOLDER_KEY }),
        ...(collector && {
          CLAUDE_CODE_ENABLE_TELEMETRY: '1',
          OTEL_METRICS_EXPORTER: 'otlp',
          OTEL_LOGS_EXPORTER: 'otlp',
          OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf',
          OTEL_EXPORTER_OTLP_ENDPOINT: collector,
        }),
        ...(model && { ANTHROPIC_MODEL: model }),
        // It picks these for side jobs and subagents, and another provider has none of them.
        ...(model &&
          api?.shape === 'messages' &&
          api.provider !== 'anthropic' && {
            ANTHROPIC_DEFAULT_HAIKU_MODEL: model,
            ANTHROPIC_DEFAULT_SONNET_MODEL: model,
            ANTHROPIC_DEFAULT_OPUS_MODEL: model,
          }),
        // Without the second, it sends an effort only to models that it knows.
        ...(effort && { CLAUDE_CODE_EFFORT_LEVEL: effort, CLAUDE_CODE_ALWAYS_ENABLE_EFFORT: '1' }),
      },
      seeds: [
        {
          path: '.claude.json',
          merge: { hasCompletedOnboarding: true, projects: { [workspace]: trusted, [directory]: trusted } },
        },
        { path: '.claude/settings.json', merge: SETTINGS },
      ],
    };
  },
};
