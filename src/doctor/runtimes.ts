import type { EngineFacts } from '../backends/docker/engine.ts';
import { isOnThisHost } from '../backends/docker/provenance.ts';
import { chooseRuntime, type Runtime } from '../backends/docker/runtime.ts';
import { inspectRuntime } from '../backends/docker/runtime-facts.ts';
import { judgeRuntime, type RuntimeVerdict } from '../backends/docker/runtime-verdicts.ts';
import { knownSandboxes } from '../sandbox/record.ts';
import { type Check, type Finding, fail, failure, ok, warn } from './finding.ts';

export const checkRuntimes: Check = async ({ caller, target, resolved, engine }) => {
  if (!engine) return [];
  const { used, findings } = resolved ? findRuntime(resolved.settings.runtime, engine.facts) : { findings: [] };
  const workspaces = [target, ...knownSandboxes(caller.paths).map(({ record }) => record)];
  const surroundings = {
    isLocal: isOnThisHost(engine.version, engine.facts),
    hostile: [caller.paths.state, ...workspaces.map(({ place }) => place.workspace)],
  };
  const judged = Object.keys(engine.facts.Runtimes ?? {})
    .map((name) => chooseRuntime(name, engine.facts))
    .filter(({ family }) => family !== 'host-kernel')
    .map(async (runtime) => {
      const facts = await inspectRuntime(runtime, surroundings);
      const verdicts = judgeRuntime(runtime, facts, resolved?.settings.nested ?? false);
      return verdicts.map((verdict) => findingOf(verdict, runtime.name === used?.name));
    });
  return [...findings, ...(await Promise.all(judged)).flat()];
};

function findRuntime(wanted: string, engine: EngineFacts): { used?: Runtime; findings: Finding[] } {
  try {
    const used = chooseRuntime(wanted, engine);
    return { used, findings: [ok('runtime.known', `The engine knows the runtime ${used.name}.`)] };
  } catch (error) {
    return { findings: [failure('runtime.known', error)] };
  }
}

function findingOf(verdict: RuntimeVerdict, isUsed: boolean): Finding {
  const code = `runtime.${verdict.topic}`;
  if (verdict.state === 'met') return ok(code, verdict.cause);
  if (!isUsed) return warn(code, `${verdict.cause} Your settings do not select it.`, verdict.fix);
  return (verdict.state === 'unmet' ? fail : warn)(code, verdict.cause, verdict.fix);
}
