import { prepareAcp } from '../agents/acp.ts';
import type { Agent, AgentLaunch, ModelAccess } from '../agents/agent.ts';
import { findAgent } from '../agents/catalogue.ts';
import { ensureAgent } from '../agents/releases.ts';
import { CLOUDS } from '../config/clouds/clouds.ts';
import type { ProviderChoice } from '../config/credentials.ts';
import type { ResolvedSettings } from '../config/layers.ts';
import { hasImage } from '../config/names.ts';
import { keyNameOf, PROVIDER_NAMES, PROVIDERS } from '../config/providers.ts';
import { downloadProxy } from '../config/upstream.ts';
import { LeaError } from '../errors.ts';
import { TELEMETRY } from '../policy/api/shapes.ts';
import type { ToolCall } from '../policy/commands/call.ts';
import { routeUrl } from '../policy/inside.ts';
import { isWithin } from '../policy/paths.ts';
import { isUsable } from '../policy/requests/routes.ts';
import type { ProxyPolicy } from '../protocol/policy.ts';
import { isOlder } from '../system/versions.ts';
import { cloudVariables } from './clouds.ts';
import { providerVariables } from './environment.ts';
import type { Launch } from './resolve.ts';
import type { Caller } from './target.ts';

export type Program =
  /** `judgeAs` is judged in place of the command: what a command of lea's own making does for its caller. */
  | { kind: 'command'; command: string[]; judgeAs?: ToolCall }
  | { kind: 'shell' }
  /** Without a name, the configured agent. With `speaksAcp`, its streams carry the Agent Client Protocol. */
  | { kind: 'agent'; name?: string; args: string[]; speaksAcp?: boolean };

/** The options that belong to one run. */
export interface RunOptions {
  model?: string;
  effort?: string;
  env?: string[];
  publish?: string[];
  /** Without it, an agent gets one and a command does not. */
  snapshot?: boolean;
  /** The commit that a new task starts from. Without it, the checkout as it stands. */
  from?: string;
  /** It outlives its launcher. */
  detach?: boolean;
  /** The working directory, in the workspace. Without it, the caller's. */
  directory?: string;
}

export interface Start extends AgentLaunch {
  agent?: string;
  provider?: string | undefined;
  /** Who pays for an agent's calls, for the launch line. */
  paying?: string;
}

/** How a program starts, once it is known which keys the sandbox has. */
export interface Starter {
  label: string;
  start(policy: ProxyPolicy): Start;
  /** To be done beside the run, for the sake of later ones. */
  update?: (() => Promise<void>) | undefined;
}

const ORIGINS = {
  settings: 'key in your settings',
  store: 'stored key',
  environment: 'key in your environment',
  command: 'key from your apiKeyCommand',
  cloud: 'cloud login on the host',
};

export function providerChoice({ settings, launch }: ResolvedSettings, program?: Program): ProviderChoice {
  const agent = (program?.kind === 'agent' && program.name) || settings.agent;
  const provider = launch.provider ?? settings.agents[agent]?.provider ?? findAgent(agent, settings).providers[0];
  return {
    named: [launch.provider, ...Object.values(settings.agents).map((each) => each.provider)].flatMap(
      (name) => name ?? [],
    ),
    used: launch.provider ?? (program && program.kind !== 'agent' ? undefined : provider),
    baseUrl: launch.baseUrl === undefined ? undefined : { provider, url: launch.baseUrl },
  };
}

/** Installs what the program needs. */
export async function prepareStarter(
  caller: Caller,
  launch: Launch,
  program: Program,
  options: RunOptions,
): Promise<Starter> {
  const { settings, launch: flags } = launch.resolved;
  if (program.kind !== 'agent') {
    const command = program.kind === 'command' ? program.command : [];
    const start = (policy: ProxyPolicy) => {
      if (flags.provider !== undefined) requireKey(flags.provider, policy);
      const cloud = cloudVariables([flags.provider, settings.agents.claude?.provider, ...Object.keys(CLOUDS)], policy);
      return { command, env: { ...providerVariables(policy), ...cloud }, seeds: [], provider: flags.provider };
    };
    return { label: command[0] ?? 'shell', start };
  }

  const { workspace } = launch.place;
  const name = program.name ?? settings.agent;
  const agent = findAgent(name, settings);
  const chosen = flags.provider ?? settings.agents[name]?.provider ?? undefined;
  if (chosen !== undefined) accessTo(chosen, agent);
  checkEffort(options.effort, agent);
  if (!hasImage(launch.choice.name)) checkNode(agent);
  const access = { authorities: launch.plan.authorities, proxy: downloadProxy(launch.resolved, caller.env) };
  const launchAgent = program.speaksAcp
    ? await prepareAcp({ ...caller, ...access }, name, agent, workspace)
    : agent.launch;
  const { update, ...place } = await ensureAgent({ ...caller, ...access }, name, settings, workspace);
  const { hostSettings } = await import('./host-settings.ts');
  const carried = await hostSettings(caller, launch, name, providerChoice(launch.resolved, program));
  const facts = {
    ...place,
    autonomy: launch.plan.autonomy,
    arch: process.arch,
    workspace,
    directory: startDirectory(caller, workspace, options),
    args: program.args,
    locks: launch.plan.locks,
  };

  const start = (policy: ProxyPolicy): Start => {
    const provider = chosen ?? agent.providers.find((candidate) => isUsable(candidate, policy));
    // A login's traffic goes through a tunnel, which a budget and --model-only close.
    if (provider !== undefined || policy.tokensPerDay !== null || policy.egress.modelOnly)
      requireKey(provider ?? agent.providers[0], policy);
    const api = provider === undefined ? undefined : accessTo(provider, agent);
    const { modelOnly } = policy.egress;
    const collector = isUsable(TELEMETRY, policy) && !modelOnly ? routeUrl(TELEMETRY) : undefined;
    const own = launchAgent({ ...facts, api, collector, modelOnly, model: options.model, effort: options.effort });
    return {
      ...own,
      env: { ...own.env, ...cloudVariables([provider], policy) },
      seeds: [...carried, ...own.seeds],
      agent: name,
      provider,
      paying: whoPays(agent, provider, policy),
    };
  };
  return { label: name, start, update };
}

export function startDirectory({ cwd }: Caller, workspace: string, { directory = cwd }: RunOptions): string {
  return isWithin(directory, workspace) ? directory : workspace;
}

function accessTo(provider: string, agent: Agent): ModelAccess {
  const shapeOf = (name: string) => PROVIDERS[name]?.shapes.find((shape) => agent.shapes.includes(shape));
  const shape = shapeOf(provider);
  if (shape) return { provider, shape, url: routeUrl(provider) };
  throw new LeaError(
    `${agent.title} does not speak the API of ${provider}.`,
    `It can use: ${PROVIDER_NAMES.filter(shapeOf).join(', ')}.`,
  );
}

function checkEffort(effort: string | undefined, { title, efforts }: Agent): void {
  if (!effort || !efforts || efforts.includes(effort)) return;
  throw new LeaError(`${title} has no effort named ${effort}.`, `Give --effort one of: ${efforts.join(', ')}.`);
}

/** Without an image, an agent runs on the Node that runs lea. */
function checkNode({ title, oldestNode }: Agent, own = process.versions.node): void {
  if (!oldestNode || !isOlder(own, oldestNode)) return;
  throw new LeaError(
    `${title} needs Node ${oldestNode} or later, and this backend gives it the host's, which is ${own}.`,
    'Run lea with a newer Node, or with --backend docker.',
  );
}

function requireKey(provider: string, policy: ProxyPolicy): void {
  if (isUsable(provider, policy)) return;
  const fix = `Export ${PROVIDERS[provider]?.keyVariable}, or run: lea key set ${keyNameOf(provider)}`;
  throw new LeaError(`This launch needs a key for ${provider}, and there is none.`, fix);
}

function whoPays(agent: Agent, provider: string | undefined, { routes }: ProxyPolicy): string {
  const origin = provider === undefined ? undefined : routes[provider]?.origin;
  if (origin === undefined) {
    const variable = PROVIDERS[agent.providers[0]]?.keyVariable;
    return `a login of its own, which it can read and lea does not count, since ${variable} is not set`;
  }
  return origin === 'none' ? `${provider}, with no key` : `${provider}, paid for by the ${ORIGINS[origin]}`;
}
