import { LeaError } from '../errors.ts';
import type { Shape } from '../policy/api/shapes.ts';
import { PLACEHOLDER_KEY } from '../policy/inside.ts';
import { MCP_SERVER } from '../protocol/mcp.ts';
import type { Agent, AgentSituation, ModelAccess } from './agent.ts';
import { unknownModels } from './arguments.ts';
import { MCP_START } from './guest-programs.ts';

const INSTRUCTIONS_FILE = '/etc/opencode/lea.md';
/** The providers whose models opencode knows, by its names for them. */
const KNOWN: Record<string, string> = { anthropic: 'anthropic', openai: 'openai', gemini: 'google' };

/** The library that speaks an API, what it expects after the base URL, and how it is given an effort. */
interface Client {
  npm: string;
  path: string;
  effort(level: string): object;
}

const CLIENTS = {
  messages: { npm: '@ai-sdk/anthropic', path: '/v1', effort: (effort) => ({ effort }) },
  responses: {
    npm: '@ai-sdk/openai',
    path: '',
    effort: (reasoningEffort) => ({ reasoningEffort, forceReasoning: true }),
  },
  chat: { npm: '@ai-sdk/openai-compatible', path: '', effort: (reasoningEffort) => ({ reasoningEffort }) },
  gemini: {
    npm: '@ai-sdk/google',
    path: '/v1beta',
    effort: (thinkingLevel) => ({ thinkingConfig: { thinkingLevel } }),
  },
} satisfies Partial<Record<Shape, Client>>;
type Spoken = keyof typeof CLIENTS;

export const opencode: Agent = {
  title: 'opencode',
  package: 'opencode-ai',
  pinned: '1.19.5',
  shapes: Object.keys(CLIENTS) as Spoken[],
  providers: ['anthropic', 'openai', 'gemini'],
  systemFiles: (instructions) => ({ [INSTRUCTIONS_FILE]: instructions }),
  // The baseline build also runs on processors without AVX2.
  program: (arch) => `opencode-linux-${arch === 'x64' ? 'x64-baseline' : arch}/bin/opencode`,
  promptOption: '--prompt',
  acp: { args: ['acp'] },

  launch(target) {
    const { modules, arch, collector, args } = target;
    const config = opencodeConfig(opencode, INSTRUCTIONS_FILE, target);
    return {
      command: [`${modules}/${opencode.program(arch)}`, ...args],
      env: {
        OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
        OPENCODE_DISABLE_AUTOUPDATE: '1',
        OPENCODE_DISABLE_MODELS_FETCH: '1',
        ...(collector && { OTEL_EXPORTER_OTLP_ENDPOINT: collector }),
      },
      seeds: [],
    };
  },
};

/** The settings for opencode, or for a fork of it. */
export function opencodeConfig({ title }: Agent, instructionsFile: string, target: AgentSituation) {
  const { api } = target;
  return {
    // What it asks about by default. Allowing everything would also let its read-only agents write.
    permission: { external_directory: 'allow', doom_loop: 'allow', read: 'allow' },
    instructions: [instructionsFile],
    mcp: { [MCP_SERVER]: { type: 'local', command: [MCP_START.command, ...MCP_START.args] } },
    ...(api ? throughForwarder(title, api, target) : withOwnLogin(title, target)),
  };
}

function throughForwarder(
  title: string,
  { provider, shape, url }: ModelAccess,
  { model, effort }: AgentSituation,
): object {
  // Under a name of its own, another provider gets none of opencode's assumptions about its API.
  const id = KNOWN[provider] ?? `lea-${provider}`;
  if (!model && !KNOWN[provider]) throw unknownModels(title, provider);
  const client: Client = CLIENTS[shape as Spoken];
  const options = { baseURL: `${url}${client.path}`, apiKey: PLACEHOLDER_KEY };
  const thinking = effort && { options: client.effort(effort) };
  return {
    // Otherwise it may pick a provider that the launch line did not name.
    enabled_providers: [id],
    provider: { [id]: { npm: client.npm, options, ...(model && { models: { [model]: {} } }) } },
    ...(model && { model: `${id}/${model}` }),
    ...(thinking && { agent: { build: thinking, plan: thinking } }),
  };
}

function withOwnLogin(title: string, { model, effort }: AgentSituation): object {
  if (effort) {
    throw new LeaError(
      `lea cannot set an effort for a provider that ${title} logs in to.`,
      `Leave out --effort, and choose one of the model's variants in ${title}.`,
    );
  }
  return model ? { model } : {};
}
