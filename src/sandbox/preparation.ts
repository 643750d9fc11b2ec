import { randomBytes } from 'node:crypto';
import type { Backend } from '../backends/backend.ts';
import { openBackend } from '../backends/select.ts';
import { certificateFiles } from '../config/certificates.ts';
import { resolveCredentials } from '../config/credentials.ts';
import { downloadProxy } from '../config/downloads.ts';
import { readOriginAnswer } from '../integrations/github/origin.ts';
import { pinNewHosts } from '../integrations/ssh/ssh.ts';
import { parseEntry } from '../policy/entries.ts';
import type { Environment } from '../policy/environment.ts';
import type { Lock } from '../policy/locks.ts';
import { SecretStore } from '../secrets/store.ts';
import { superviseLaunch } from '../supervision/commands/launch.ts';
import { refuseIfStopped } from '../supervision/estop/guard.ts';
import type { RunSnapshot } from '../supervision/undo/snapshot.ts';
import { digest } from '../system/digest.ts';
import { admittedVariables } from './admission.ts';
import { checkExposure, checkTrusted } from './exposure.ts';
import type { Wish } from './lifecycle.ts';
import { type Program, prepareStarter, providerChoice, type RunOptions, type Starter } from './program.ts';
import { refuseLostRecord } from './record.ts';
import { type Launch, propose, replan } from './resolve.ts';
import type { Caller, SandboxTarget } from './target.ts';
import { checkView } from './view-checks.ts';

/** A run that has passed every check, and has all that it needs built and installed. */
export interface Prepared {
  run: string;
  wish: Wish;
  backend: Backend;
  starter: Starter;
  /** The variables that the user has let in. */
  admitted: Environment;
  snapshot: RunSnapshot | undefined;
}

/** The part of a launch that needs no lock and starts nothing. */
export async function prepareRun(
  caller: Caller,
  target: SandboxTarget,
  options: RunOptions,
  program: Program,
): Promise<Prepared> {
  const { env, paths } = caller;
  refuseIfStopped(paths);
  refuseLostRecord(target.files);
  // Before the settings are read, since this is what makes them trustworthy.
  checkExposure(caller, target);
  // Only to name a damaged answer, which would otherwise take the origin's token away without a word.
  readOriginAnswer(paths, target.place);
  const proposed = propose(caller, target);
  const { resolved, choice } = proposed;
  const certificates = certificateFiles(resolved.settings, paths.home);
  checkTrusted(proposed.plan.workspace, choice.endpoint, certificates);
  checkView(caller, proposed, certificates);
  const credentials = resolveCredentials(resolved, env, providerChoice(resolved, program));
  const secrets = [...Object.values(credentials.secrets), ...new SecretStore(paths.state).read().values()];
  const admitted = admittedVariables(caller, resolved.settings, options.env ?? [], secrets);

  const run = randomBytes(6).toString('hex');
  await superviseLaunch(caller, proposed, program, run, options);

  const backend = await openBackend(choice, caller);
  backend.check(proposed.plan);
  const locks = await confirmedLocks(caller, backend, proposed);
  const images = await backend.prepare({ ...proposed.plan, locks }, downloadProxy(resolved, env));
  const starter = await prepareStarter(caller, proposed, program, options);
  await pinNewHosts(
    caller,
    resolved.settings.egress.gitSsh.flatMap((text) => parseEntry(text) ?? []),
  );

  // A run without a snapshot loads none of their code.
  const snapshot =
    (options.snapshot ?? program.kind === 'agent')
      ? await (await import('../supervision/undo/snapshot.ts')).snapshotRun(caller, proposed, run, starter.label)
      : undefined;
  // The snapshot decides what is read-only.
  const proposal = snapshot ? replan(caller, proposed) : proposed;
  const plan = { ...proposal.plan, locks };
  const walls = digest(JSON.stringify([plan, choice]), images);
  return { run, wish: { ...proposal, plan, credentials, walls }, backend, starter, admitted, snapshot };
}

async function confirmedLocks({ report }: Caller, backend: Backend, { plan, resolved }: Launch): Promise<Lock[]> {
  if (resolved.settings.locks.length === 0) return [];
  const { confirmLocks } = await import('../integrations/lock-family/confirm.ts');
  return confirmLocks(backend, plan, resolved.settings.locks, report);
}
