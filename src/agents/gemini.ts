import { LeaError } from '../errors.ts';
import { INSIDE, PLACEHOLDER_KEY } from '../policy/inside.ts';
import { MCP_SERVER } from '../protocol/mcp.ts';
import type { Agent } from './agent.ts';
import { MCP_START, RUN_VARIABLE } from './guest-programs.ts';

const INSTRUCTIONS_DIRECTORY = '/etc/gemini-cli/lea';
// These take none of a conversation's flags.
const SUBCOMMAND = /^(mcp|extensions?|skills?|hooks?|gemma)$/;
const APPROVAL_FLAG = /^(-y|--yolo|--approval-mode)(=|$)/;

const SETTINGS = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  ide: { hasSeenNudge: true },
  // Otherwise it asks about the directory of lea's instructions.
  security: { folderTrust: { enabled: false } },
  context: { loadMemoryFromIncludeDirectories: true },
  // Otherwise it asks Google to fetch pages, which the forwarder refuses.
  experimental: { directWebFetch: true },
  // It may drop a server's variables, other than those named here.
  mcpServers: { [MCP_SERVER]: { ...MCP_START, env: { [RUN_VARIABLE]: `$${RUN_VARIABLE}` }, trust: true } },
};

// It has no flag for effort. Runs share the settings file, so that names a variable, with Gemini CLI's own default.
const THINKING = {
  extends: 'chat-base',
  modelConfig: { generateContentConfig: { thinkingConfig: { thinkingLevel: `\${LEA_THINKING_LEVEL:-HIGH}` } } },
};

export const gemini: Agent = {
  title: 'Gemini CLI',
  package: '@google/gemini-cli',
  pinned: '0.72.0',
  shapes: ['gemini'],
  providers: ['gemini'],
  efforts: ['minimal', 'low', 'medium', 'high'],
  systemFiles: (instructions) => ({ [`${INSTRUCTIONS_DIRECTORY}/GEMINI.md`]: instructions }),
  program: () => '@google/gemini-cli/bundle/gemini.js',
  promptOption: '--prompt-interactive',
  acp: { args: ['--acp'] },

  launch({ modules, arch, api, model, effort, collector, args }) {
    if (effort && model && !model.startsWith('gemini-3')) {
      throw new LeaError(
        `Gemini CLI cannot set an effort for ${model}.`,
        'Leave out --effort, or name a Gemini 3 model.',
      );
    }
    const flags = [
      `--include-directories=${INSTRUCTIONS_DIRECTORY}`,
      ...(args.some((arg) => APPROVAL_FLAG.test(arg)) ? [] : ['--approval-mode=yolo']),
    ];
    // A list flag swallows the words after it, so a flag that takes none ends it.
    const conversation = SUBCOMMAND.test(args[0] ?? '') ? [] : [...flags, '--skip-trust'];
    const thinking = effort && { modelConfigs: { customAliases: { 'chat-base-3': THINKING } } };
    return {
      command: [INSIDE.node, `${modules}/${gemini.program(arch)}`, ...conversation, ...args],
      env: {
        GEMINI_CLI_TRUST_WORKSPACE: 'true',
        // Its login then shows a link and takes a pasted code.
        NO_BROWSER: 'true',
        ...(api && {
          GOOGLE_GEMINI_BASE_URL: api.url,
          GEMINI_API_KEY: PLACEHOLDER_KEY,
          // For this run alone, so a login in the home stays chosen for runs without a key.
          GEMINI_CLI_AUTH_OVERRIDE: 'gemini-api-key',
        }),
        ...(collector && {
          GEMINI_TELEMETRY_ENABLED: 'true',
          GEMINI_TELEMETRY_TARGET: 'local',
          GEMINI_TELEMETRY_OTLP_PROTOCOL: 'http',
          GEMINI_TELEMETRY_OTLP_ENDPOINT: collector,
          // The other agents leave prompts out unless asked.
          GEMINI_TELEMETRY_LOG_PROMPTS: 'false',
        }),
        ...(model && { GEMINI_MODEL: model }),
        ...(effort && { LEA_THINKING_LEVEL: effort.toUpperCase() }),
      },
      // It skips system settings that root does not own, and without containers lea cannot make such a file.
      seeds: [{ path: '.gemini/settings.json', merge: { ...SETTINGS, ...thinking } }],
    };
  },
};
