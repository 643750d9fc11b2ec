import { diagnose, readSysctl, trySandbox } from '../backends/bubblewrap/probe.ts';
import { Engine } from '../backends/docker/engine.ts';
import { checkEngine } from '../backends/docker/isolation.ts';
import { chooseBackend, openBackend } from '../backends/select.ts';
import { resolveCredentials } from '../config/credentials.ts';
import { loadSettings } from '../config/load.ts';
import { BACKEND_NAMES } from '../config/names.ts';
import { currentCredentials } from '../sandbox/keys.ts';
import { providerChoice } from '../sandbox/program.ts';
import { describeLaunch } from '../sandbox/resolve.ts';
import { type Caller, findTarget, type SandboxOptions } from '../sandbox/target.ts';
import { type Examination, type Finding, failure, ok } from './finding.ts';

/** Gathers what the other checks stand on: the settings and the backend. What fails here is reported here alone. */
export async function examine(
  caller: Caller,
  options: SandboxOptions,
): Promise<{ examination: Examination; findings: Finding[] }> {
  const target = findTarget(caller, options);
  const examination: Examination = { caller, target, resolved: undefined, backend: undefined, engine: undefined };
  const findings: Finding[] = [];
  const attempt = async (code: string, step: () => string | Promise<string>) => {
    try {
      findings.push(ok(code, await step()));
    } catch (error) {
      findings.push(failure(code, error));
    }
  };

  await attempt('settings.valid', () => {
    const resolved = loadSettings(caller.paths, target.overrides, target.place);
    examination.resolved = resolved;
    currentCredentials(caller.paths, resolveCredentials(resolved, caller.env, providerChoice(resolved)));
    return 'The settings, and the keys that they name, can be read.';
  });
  await attempt('backend.usable', () => reachBackend(examination));
  return { examination, findings };
}

async function reachBackend(examination: Examination): Promise<string> {
  const { caller, target, resolved } = examination;
  const asked = target.overrides.flags.backend ?? target.overrides.variables.LEA_BACKEND;
  const wanted = resolved?.settings.backend ?? BACKEND_NAMES.find((name) => name === asked?.toLowerCase()) ?? 'auto';
  const choice = chooseBackend(wanted, caller, target.place.workspace);

  if (choice.name === 'docker') {
    const api = new Engine(choice.endpoint);
    const [version, facts] = await Promise.all([api.version(), api.facts()]);
    examination.engine = { api, version, facts };
    checkEngine(version, resolved?.settings.allowGateway ?? false);
  } else if (choice.name === 'bubblewrap') {
    const said = await trySandbox(choice.endpoint);
    if (said !== undefined) throw diagnose(said, choice.endpoint, readSysctl);
  }
  if (resolved) (await openBackend(choice, caller)).check(describeLaunch(caller, target).plan);
  examination.backend = choice.name;
  return `Sandboxes are built by ${choice.name} (${choice.endpoint}).`;
}
