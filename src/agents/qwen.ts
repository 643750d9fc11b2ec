import { posix } from 'node:path';
import type { Shape } from '../policy/api/shapes.ts';
import { INSIDE, PLACEHOLDER_KEY } from '../policy/inside.ts';
import { MCP_SERVER } from '../protocol/mcp.ts';
import type { Agent } from './agent.ts';
import { findFlag, requireModel } from './arguments.ts';
import { HOOK, MCP_START, RUN_VARIABLE } from './guest-programs.ts';
import { INSTRUCTIONS_FILE } from './instructions.ts';

const SETTINGS_FILES = { usual: '/lea/qwen/settings.json', withEffort: '/lea/qwen/effort.json' };
// These take none of a conversation's flags.
const SUBCOMMAND = /^(auth|board|channel|extensions|hooks?|mcp|review|sandbox|serve|sessions|update)$/;
const APPROVAL_FLAG = /^(-y|--yolo|--approval-mode)(=|$)/;
const HOOK_SWITCH = /^--(bare|safe-?mode)(?==|$)/i;

/** Its name for each API, and how the names of that API's variables begin. For Responses it would add /v1 to the base URL. */
const APIS = {
  chat: { type: 'openai', prefix: 'OPENAI' },
  messages: { type: 'anthropic', prefix: 'ANTHROPIC' },
} satisfies Partial<Record<Shape, object>>;
type Spoken = keyof typeof APIS;

/** These beat the user's settings and the project's. */
const SETTINGS = {
  // Without it, Qwen Code tries to rewrite the file.
  $version: 4,
  general: { enableAutoUpdate: false },
  privacy: { usageStatisticsEnabled: false },
  ide: { hasSeenNudge: true },
  ui: { enableUserFeedback: false },
  context: { loadFromIncludeDirectories: true },
  hooks: { PreToolUse: [{ matcher: '*', hooks: [HOOK] }] },
  disableAllHooks: false,
  mcpServers: {
    [MCP_SERVER]: { ...MCP_START, env: { [RUN_VARIABLE]: `$${RUN_VARIABLE}` }, trust: true, alwaysLoadTools: true },
  },
};

export const qwen: Agent = {
  title: 'Qwen Code',
  package: '@qwen-code/qwen-code',
  pinned: '0.24.4',
  shapes: Object.keys(APIS) as Spoken[],
  providers: ['openai', 'anthropic'],
  efforts: ['low', 'medium', 'high', 'xhigh', 'max'],
  systemFiles: (instructions) => ({
    [INSTRUCTIONS_FILE]: instructions,
    [SETTINGS_FILES.usual]: JSON.stringify(SETTINGS),
    // It has no flag for effort, and runs share these files.
    [SETTINGS_FILES.withEffort]: JSON.stringify({ ...SETTINGS, model: { reasoningEffort: '$LEA_EFFORT' } }),
  }),
  hookSwitch: (args) => findFlag(args, HOOK_SWITCH),
  hookGap: "runs a project's own hooks, which lea can neither judge nor switch off",
  program: () => '@qwen-code/qwen-code/cli-entry.js',
  promptOption: '--prompt-interactive',
  acp: { args: ['--acp'] },

  launch(target) {
    const { modules, arch, api, model, effort, collector, args } = target;
    const isSubcommand = SUBCOMMAND.test(args[0] ?? '');
    if (!isSubcommand) requireModel(qwen, target);
    const spoken = api && { ...api, ...APIS[api.shape as Spoken] };
    const flags = [
      `--include-directories=${posix.dirname(INSTRUCTIONS_FILE)}`,
      ...(args.some((arg) => APPROVAL_FLAG.test(arg)) ? [] : ['--approval-mode=yolo']),
      ...(spoken ? [`--auth-type=${spoken.type}`] : []),
      ...(model ? [`--model=${model}`] : []),
      // A list flag swallows the words after it, so a flag that takes none ends it.
      '--no-sandbox',
    ];
    return {
      command: [INSIDE.node, `${modules}/${qwen.program(arch)}`, ...(isSubcommand ? [] : flags), ...args],
      env: {
        QWEN_CODE_SYSTEM_SETTINGS_PATH: effort ? SETTINGS_FILES.withEffort : SETTINGS_FILES.usual,
        // A project's .env can set what is unset, and these would skip the hook.
        QWEN_CODE_SIMPLE: '0',
        QWEN_CODE_SAFE_MODE: '0',
        QWEN_CODE_SUPPRESS_YOLO_WARNING: '1',
        NO_BROWSER: 'true',
        ...(spoken && { [`${spoken.prefix}_BASE_URL`]: spoken.url, [`${spoken.prefix}_API_KEY`]: PLACEHOLDER_KEY }),
        ...(collector && {
          QWEN_TELEMETRY_ENABLED: 'true',
          QWEN_TELEMETRY_TARGET: 'local',
          QWEN_TELEMETRY_OTLP_PROTOCOL: 'http',
          QWEN_TELEMETRY_OTLP_ENDPOINT: collector,
          QWEN_TELEMETRY_LOG_PROMPTS: 'false',
        }),
      },
      seeds: [],
    };
  },
};
