import { opendirSync } from 'node:fs';
import type { RunSpec } from '../backends/backend.ts';
import { githubVariables } from '../integrations/github/variables.ts';
import { kubeVariables } from '../integrations/kube/variables.ts';
import type { Environment } from '../policy/environment.ts';
import { lockVariables } from '../policy/locks.ts';
import { entranceVariables, runEnvironment, serviceVariables } from './environment.ts';
import { landlockVariables } from './landlock.ts';
import type { Entered } from './lifecycle.ts';
import { type RunOptions, type Start, startDirectory } from './program.ts';
import type { Launch } from './resolve.ts';
import type { Caller } from './target.ts';
import { viewShortfalls, viewSummary } from './view-lines.ts';

export interface RunRequest extends RunOptions {
  id: string;
  start: Start;
  /** The variables that the user has let in. */
  admitted: Environment;
  screens: number[];
}

/** What a backend is asked to run. */
export function describeRun(
  caller: Caller,
  { plan, place, resolved, files }: Launch,
  { policy }: Entered,
  run: RunRequest,
): RunSpec {
  const { workspace } = plan;
  const { command, env, seeds, agent, provider } = run.start;
  const facts = {
    sandbox: plan.id,
    run: run.id,
    workspace,
    user: plan.user.name,
    extraTrust: plan.authorities.length > 0,
    agent,
    provider,
    model: run.model,
    effort: run.effort,
  };
  const entrance = {
    directory: startDirectory(caller, workspace, run),
    witness: anyEntryOf(workspace),
    seeds,
    hasRelays: policy.egress.hostPorts.length + policy.egress.gitSsh.length > 0,
    shells: resolved.valuesOf('shellPath').filter((shell) => typeof shell === 'string'),
  };
  const services = serviceVariables(resolved.settings.services, policy);
  const github = githubVariables(caller, place, policy, run.admitted);
  return {
    id: run.id,
    command,
    env: {
      ...runEnvironment(caller.env, facts, {
        ...run.admitted,
        ...services,
        ...github,
        ...lockVariables(plan.locks),
        ...kubeVariables(files),
        ...env,
      }),
      ...(run.screens.length > 0 && { LEA_SCREEN: run.screens.join(' ') }),
      ...landlockVariables(plan),
      ...entranceVariables(entrance),
    },
  };
}

/** Said when a sandbox starts, and before every agent. */
export function launchLines(
  { plan, resolved, choice, view }: Launch,
  { started }: Entered,
  { agent, paying }: Start,
): string[] {
  if (!started && agent === undefined) return [];
  const why = resolved.settings.backend === 'auto' && choice.name !== 'docker' ? ' (no Docker engine is set up)' : '';
  const level = plan.autonomy === 'full' ? '' : `; autonomy: ${plan.autonomy}`;
  const locks = plan.locks.map(({ tool, instance }) => `${instance} (${tool})`).join(', ');
  const isReadOnly =
    plan.autonomy !== 'read-only' &&
    plan.mounts.some(({ target, writable }) => target === plan.workspace && !writable) &&
    !view.listed.some(({ real }) => real === plan.workspace);
  return [
    `sandbox ${plan.id} on ${choice.name}${why}, for ${plan.workspace}${agent ? `; ${agent} uses ${paying}` : ''}${level}${viewSummary(view)}${locks && `; locks: ${locks}`}`,
    ...viewShortfalls(view),
    ...(isReadOnly ? ["the workspace is lea's own installation, so it is read-only inside"] : []),
  ];
}

function anyEntryOf(directory: string): string | undefined {
  const listing = opendirSync(directory, { bufferSize: 1 });
  try {
    return listing.readSync()?.name;
  } finally {
    listing.closeSync();
  }
}
