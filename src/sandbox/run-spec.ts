import { opendirSync } from 'node:fs';
import type { Backend, SandboxPlan } from '../backends/backend.ts';
import { describeChoice } from '../backends/select.ts';
import { hasImage } from '../config/names.ts';
import { INTEGRATIONS } from '../integrations/integrations.ts';
import { DETACH_KEYS } from '../policy/detach-key.ts';
import type { Environment } from '../policy/environment.ts';
import { isAddress } from '../policy/hosts.ts';
import { INSIDE } from '../policy/inside.ts';
import { isWithin } from '../policy/paths.ts';
import type { RunSpec } from '../protocol/guest.ts';
import type { ProxyPolicy } from '../protocol/policy.ts';
import type { Guarded } from './checkout/lines.ts';
import { entranceVariables, runEnvironment, serviceVariables } from './environment.ts';
import { type Start, startDirectory } from './program.ts';
import type { Launch, LaunchRequest } from './resolve.ts';
import type { Caller } from './target.ts';
import { viewShortfalls, viewSummary } from './view-lines.ts';

const SCRATCH = [INSIDE.tmp, '/var/tmp', '/dev/shm', '/dev/mqueue', INSIDE.run];

export interface RunFacts {
  id: string;
  start: Start;
  /** The variables that the user has let in. */
  admitted: Environment;
  request: LaunchRequest;
  versions: { variables: Environment };
  /** Undefined for a task. */
  guarded: Guarded | undefined;
  backend: Pick<Backend, 'resolvesNames'>;
}

/** What a guest is asked to run. */
export function describeRun(caller: Caller, launch: Launch, policy: ProxyPolicy, run: RunFacts): RunSpec {
  const { plan, resolved } = launch;
  const { options, screens, terminal, umask, inheritance, mergesOutput } = run.request;
  const { workspace } = plan;
  const { command, env, seeds, agent, provider } = run.start;
  const facts = {
    sandbox: plan.id,
    run: run.id,
    needsProxyNamed: !run.backend.resolvesNames || policy.egress.internal.some(({ host }) => isAddress(host)),
    workspace,
    user: plan.user.name,
    agent,
    provider,
    model: options.model,
    effort: options.effort,
  };
  const entrance = {
    directory: startDirectory(caller, workspace, options),
    typed: caller.env.PWD && isWithin(caller.env.PWD, workspace) ? caller.env.PWD : undefined,
    witness: anyEntryOf(launch.view.task?.copy ?? workspace),
    seeds,
    hasRelays: policy.egress.hostPorts.length + policy.egress.gitSsh.length > 0,
    shells: resolved.valuesOf('shellPath').filter((shell) => typeof shell === 'string'),
  };
  const { isWritable, substitutes } = run.guarded?.rules ?? {};
  const outside = run.guarded?.covers.filter(({ target }) => !isWithin(target, workspace)) ?? [];
  const services = serviceVariables(resolved.settings.services, policy);
  const added = INTEGRATIONS.map(({ variables }) => variables?.(caller, launch, policy, run.admitted));
  return {
    id: run.id,
    command,
    terminal,
    umask,
    inheritance,
    mergesOutput,
    env: {
      ...runEnvironment(caller.env, facts, {
        ...run.versions.variables,
        ...run.admitted,
        ...services,
        ...Object.assign({}, ...added),
        ...env,
      }),
      ...(screens.length > 0 && { LEA_SCREEN: screens.join(' ') }),
      ...landlockVariables({ ...plan, mounts: [...plan.mounts, ...outside] }),
      ...(isWritable && substitutes && { LEA_HELD_FILES: '1' }),
      ...entranceVariables(entrance),
    },
  };
}

/** Said when a sandbox starts, and before every agent and interactive shell. */
export function launchLines(
  { plan, resolved, choice, view }: Launch,
  { agent, paying }: Start,
  guarded: Guarded | undefined,
  isDetachable: boolean,
): string[] {
  const why = resolved.settings.backend === 'auto' && !hasImage(choice.name) ? ' (no Docker engine is set up)' : '';
  const where = plan.cluster
    ? ` (${describeChoice(choice)}; its pods end after ${plan.cluster.deadlineHours} h without lea)`
    : '';
  const level = plan.autonomy === 'full' ? '' : `; autonomy: ${plan.autonomy}`;
  const locks = plan.locks.map(({ tool, instance }) => `${instance} (${tool})`).join(', ');
  const isReadOnly =
    plan.autonomy !== 'read-only' &&
    plan.mounts.some(({ target, writable }) => target === plan.workspace && !writable) &&
    !view.listed.some(({ real }) => real === plan.workspace);
  return [
    `sandbox ${plan.id} on ${choice.name}${why || where}, for ${view.task ? `task ${view.task.name}, on a copy of ` : ''}${plan.workspace}${agent ? `; ${agent} uses ${paying}` : ''}${level}${viewSummary(view, guarded)}${locks && `; locks: ${locks}`}${isDetachable ? `; ${DETACH_KEYS} detaches` : ''}`,
    ...(guarded ? viewShortfalls(view, guarded) : []),
    ...(isReadOnly ? ["the workspace is lea's own installation, so it is read-only inside"] : []),
  ];
}

/** The trees that the guest leaves writable under Landlock. Nested containers need to mount, which Landlock forbids. */
export function landlockVariables({ mounts, nested }: Pick<SandboxPlan, 'mounts' | 'nested'>): Environment {
  if (nested) return {};
  const trees = [...mounts.filter(({ writable }) => writable).map(({ target }) => target), ...SCRATCH];
  return { LEA_LANDLOCK: trees.map((path) => path.replace(/[%:]/g, encodeURIComponent)).join(':') };
}

function anyEntryOf(directory: string): string | undefined {
  const listing = opendirSync(directory, { bufferSize: 1 });
  try {
    return listing.readSync()?.name;
  } finally {
    listing.closeSync();
  }
}
