import { type Diagnosis, type Finding, failure, ok } from '../backends/diagnosis.ts';
import { chooseBackend, describeChoice, openBackend } from '../backends/select.ts';
import { resolveCredentials } from '../config/credentials.ts';
import { keySources } from '../config/key-sources.ts';
import type { ResolvedSettings } from '../config/layers.ts';
import { loadSettings } from '../config/load.ts';
import { BACKEND_NAMES, type BackendName } from '../config/names.ts';
import { chooseFor } from '../sandbox/choice.ts';
import { currentCredentials } from '../sandbox/keys.ts';
import { providerChoice } from '../sandbox/program.ts';
import { withWritable } from '../sandbox/record.ts';
import { describeLaunch } from '../sandbox/resolve.ts';
import type { Caller, SandboxTarget } from '../sandbox/target.ts';
import { checkKeyCommand } from '../secrets/key-command.ts';

/** What checks share. A part is missing when an earlier finding says why, and checks that need it then say nothing. */
export interface Examination {
  caller: Caller;
  target: SandboxTarget;
  resolved: ResolvedSettings | undefined;
  /** Given once it has answered. */
  backend: BackendName | undefined;
  diagnosis: Diagnosis | undefined;
}

export type Check = (examination: Examination) => Finding[] | Promise<Finding[]>;

/** Gathers what the other checks stand on: the settings and the backend. What fails here is reported here alone. */
export async function examine(
  caller: Caller,
  target: SandboxTarget,
): Promise<{ examination: Examination; findings: Finding[] }> {
  const examination: Examination = { caller, target, resolved: undefined, backend: undefined, diagnosis: undefined };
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
    const hostile = [target.place.workspace];
    for (const source of Object.values(keySources(resolved, caller.env, providerChoice(resolved))))
      checkKeyCommand(source, { env: caller.env, home: caller.paths.home, hostile });
    return 'The settings, and the keys that they name, can be read.';
  });
  await attempt('backend.usable', () => reachBackend(examination));
  return { examination, findings };
}

async function reachBackend(examination: Examination): Promise<string> {
  const { caller, target, resolved } = examination;
  const asked = target.overrides.flags.backend ?? target.overrides.variables.LEA_BACKEND;
  const wanted = BACKEND_NAMES.find((name) => name === asked?.toLowerCase()) ?? 'auto';
  const choice = resolved
    ? chooseFor(caller, target, resolved.settings)
    : chooseBackend(wanted, caller, target.place.workspace);

  const backend = await openBackend(choice, withWritable(caller, target.place.workspace));
  examination.diagnosis = await backend.diagnose();
  await examination.diagnosis.checkUsable(resolved?.settings);
  if (resolved) backend.check(describeLaunch(caller, target).plan);
  examination.backend = choice.name;
  return `Sandboxes are built by ${choice.name} (${describeChoice(choice)}).`;
}
