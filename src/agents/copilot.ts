import { posix } from 'node:path';
import type { Shape } from '../policy/api/shapes.ts';
import { PLACEHOLDER_KEY } from '../policy/inside.ts';
import { MCP_SERVER } from '../protocol/mcp.ts';
import type { Agent } from './agent.ts';
import { requireModel } from './arguments.ts';
import { MCP_START, RUN_VARIABLE } from './guest-programs.ts';

const INSTRUCTIONS_FILE = '/lea/copilot/lea.instructions.md';
// These take none of a conversation's flags.
const SUBCOMMAND =
  /^(app|login|help|config|update|version|workflow|sessions|memories|plugin|mcp|skill|instruction|lsp|sandbox|completion)$/;
const APPROVAL_FLAG = /^--(allow-(all|all-tools|tool)|yolo|assisted-approval)(=|$)/;

const MCP_ENTRY = { type: 'local', ...MCP_START, env: { [RUN_VARIABLE]: `\${${RUN_VARIABLE}}` }, tools: ['*'] };

const APIS: Partial<Record<Shape, Record<string, string>>> = {
  messages: { COPILOT_PROVIDER_TYPE: 'anthropic' },
  responses: { COPILOT_PROVIDER_TYPE: 'openai', COPILOT_PROVIDER_WIRE_API: 'responses' },
  chat: { COPILOT_PROVIDER_TYPE: 'openai', COPILOT_PROVIDER_WIRE_API: 'completions' },
};

// No hook: a project's settings can switch off all but those in a file that root owns, which lea cannot make.
export const copilot: Agent = {
  title: 'Copilot CLI',
  package: '@github/copilot',
  pinned: '1.0.102',
  shapes: Object.keys(APIS) as Shape[],
  providers: ['anthropic', 'openai'],
  efforts: ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'],
  systemFiles: (instructions) => ({ [INSTRUCTIONS_FILE]: `---\napplyTo: '**'\n---\n${instructions}` }),
  program: (arch) => `@github/copilot-linux-${arch}/copilot`,
  promptOption: '--interactive',
  acp: { args: ['--acp'] },

  launch(target) {
    const { modules, arch, api, model, effort, collector, args } = target;
    const isSubcommand = SUBCOMMAND.test(args[0] ?? '');
    if (!isSubcommand) requireModel(copilot, target);
    const hasOwnRules = args.some((arg) => APPROVAL_FLAG.test(arg));
    const flags = [
      `--additional-mcp-config=${JSON.stringify({ mcpServers: { [MCP_SERVER]: MCP_ENTRY } })}`,
      ...(effort ? [`--reasoning-effort=${effort}`] : []),
      ...(hasOwnRules ? [] : ['--allow-all']),
      '--disable-client-telemetry',
    ];
    return {
      command: [`${modules}/${copilot.program(arch)}`, ...(isSubcommand ? [] : flags), ...args],
      env: {
        // Exactly this word also trusts the directory.
        ...(!hasOwnRules && { COPILOT_ALLOW_ALL: 'true' }),
        COPILOT_AUTO_UPDATE: 'false',
        COPILOT_SETUP_TERMINAL: 'false',
        COPILOT_CUSTOM_INSTRUCTIONS_DIRS: posix.dirname(INSTRUCTIONS_FILE),
        ...(api && {
          ...APIS[api.shape],
          COPILOT_PROVIDER_BASE_URL: api.url,
          COPILOT_PROVIDER_API_KEY: PLACEHOLDER_KEY,
          // Otherwise it takes gh's placeholder to GitHub for a login.
          COPILOT_OFFLINE: 'true',
        }),
        ...(collector && { OTEL_EXPORTER_OTLP_ENDPOINT: collector }),
        ...(model && { COPILOT_MODEL: model }),
      },
      seeds: [],
    };
  },
};
