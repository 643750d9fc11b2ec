import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { AGENTS } from '../agents/catalogue.ts';
import { agentRelease, ensureAgent } from '../agents/releases.ts';
import { builderFor } from '../backends/builder.ts';
import { openBackend } from '../backends/select.ts';
import { agentStore, type Paths } from '../config/paths.ts';
import type { Settings } from '../config/schema.ts';
import { downloadProxy } from '../config/upstream.ts';
import type { WithErrand } from '../integrations/versions/errand.ts';
import { provideVersions } from '../integrations/versions/provide.ts';
import { checkDockerfile } from './dockerfile.ts';
import { startDirectory } from './program.ts';
import { describeLaunch } from './resolve.ts';
import { type Caller, findTarget, type SandboxOptions } from './target.ts';

/**
 * Does now what a first launch would: builds the images, installs the configured agent and fetches declared versions.
 * For a cluster, it then pushes them.
 */
export async function buildAhead(
  caller: Caller,
  options: SandboxOptions,
  withErrand: WithErrand,
): Promise<{ backend: string; agent: string }> {
  const launch = describeLaunch(caller, findTarget(caller, options));
  const { resolved, choice, plan } = launch;
  checkDockerfile(caller.paths, plan);
  const backend = await openBackend(choice, caller);
  backend.check(plan);
  const builder = backend.publish ? await openBackend(builderFor(choice, caller), caller) : backend;
  const proxy = downloadProxy(resolved, caller.env);
  await builder.prepare(plan, proxy);
  if (builder.images?.hasGrown)
    await (await import('../supervision/disk/images.ts')).clearSuperseded(caller, builder, plan);
  await ensureAgent(
    { ...caller, authorities: plan.authorities, proxy },
    resolved.settings.agent,
    resolved.settings,
    plan.workspace,
    { asksNow: true },
  );
  const directory = startDirectory(caller, plan.workspace, {});
  const { warnings, entries } = await provideVersions({
    caller,
    launch,
    backend,
    directory,
    withErrand,
    triesAgain: true,
  });
  for (const warning of warnings) caller.report.warn(warning);
  await backend.publish?.(plan, [...stockedAgents(caller.paths, resolved.settings), ...entries], proxy);
  return { backend: backend.name, agent: resolved.settings.agent };
}

/** The configured agent's entry in the store, and those of the built-in agents that have been used. */
function stockedAgents(paths: Paths, settings: Settings): string[] {
  return [...new Set([settings.agent, ...Object.keys(AGENTS)])]
    .flatMap((name) => agentRelease(paths, name, settings)?.entry ?? [])
    .filter((entry) => existsSync(join(agentStore(paths), entry)));
}
