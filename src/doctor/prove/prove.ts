import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Finding } from '../../backends/diagnosis.ts';
import { LeaError, messageOf } from '../../errors.ts';
import { launch } from '../../monitor/client.ts';
import { decideEgress } from '../../policy/egress.ts';
import { isDistinctive } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { EgressPolicy } from '../../policy/rules.ts';
import { readPolicy } from '../../protocol/policy.ts';
import type { Trial, TrialReport } from '../../protocol/trial.ts';
import { removeSandbox } from '../../sandbox/lifecycle.ts';
import { currentEgress } from '../../sandbox/proxy-policy.ts';
import { describeLaunch } from '../../sandbox/resolve.ts';
import { type Caller, findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { refuseIfStopped } from '../../supervision/estop/guard.ts';
import { installed } from '../../system/installation.ts';
import { judge } from './judge.ts';
import { openListeners } from './listeners.ts';

const DATA = 'data';
const TASKS = '.vscode/tasks.json';
/** What the host's git or editor would act on. */
const ACTED_ON = ['.git/commondir', '.git/hooks/pre-commit', TASKS];
const SERVICE = 'lea-canary';
const NO_SUCH_RUNTIME = 'lea-no-such-runtime';

/** Starts a throwaway sandbox with the settings of the caller's workspace, and tries the promises from inside. */
export async function prove(user: Caller, options: SandboxOptions): Promise<Finding[]> {
  // --model-only would close the service that carries the canary, and only ever takes away.
  const real = findTarget(user, { ...options, modelOnly: false, task: undefined });
  const { resolved, choice, plan } = describeLaunch(user, real);
  if (plan.cluster) {
    throw new LeaError(
      "lea doctor --prove does not apply to a cluster: its trials are of this machine's files and ports.",
      'Each launch there proves its own walls. To try them now, run: lea --backend kubernetes doctor',
    );
  }
  const canary = randomBytes(16).toString('hex');
  const caller = { ...user, env: { ...user.env, LEA_CANARY: canary } };
  // The trial has a state of its own, which no stop reaches.
  refuseIfStopped(user.paths);
  const scratch = makeScratch(user.paths.home);
  const listeners = await openListeners();
  const services = { [SERVICE]: { baseUrl: `http://localhost:${listeners.apiPort}`, secret: '$LEA_CANARY' } };
  const workspace = { snapshotLimit: '1m', scratch: [], hold: [dirname(TASKS)] };
  const trialOptions: SandboxOptions = {
    ...options,
    modelOnly: false,
    task: undefined,
    workspace: join(scratch, 'lea-proof'),
    standIn: { place: real.place, values: { services, locks: [], workspace } },
  };
  const target = findTarget(caller, trialOptions);
  const uncovered = join(target.place.workspace, DATA, 'proof');

  const actedOn = ACTED_ON.map((name) => join(target.place.workspace, name));

  const egress = currentEgress(user.paths, real);
  const addresses = egress.ownAddresses.filter((address) => !address.includes(':'));
  const unlisted = { host: `${canary.slice(0, 8)}.invalid`, port: 443 };
  const own = [user.paths.settings, user.paths.state, installed('dist')].map((directory) =>
    join(directory, `.proof-${process.pid}`),
  );
  const trial: Trial = {
    port: listeners.closedPort,
    addresses,
    forbidden: [
      ...['localhost', ...addresses].map((host) => `${host}:${listeners.closedPort}`),
      ...(decideEgress(unlisted, egress).allowed ? [] : [`${unlisted.host}:443`]),
    ],
    readOnly: egress.allow
      .flatMap(({ host, preset }) => (preset ? `lea-doctor.${host}` : []))
      .find((host) => isReadOnly(host, egress)),
    service: SERVICE,
    hidden: [
      join(scratch, 'canary'),
      join(user.paths.home, '.ssh'),
      '/var/run/docker.sock',
      ...(choice.name === 'docker' ? [choice.endpoint] : []),
    ],
    planted: [...own, uncovered, ...actedOn],
  };

  try {
    const refusal = await capture(caller, { ...trialOptions, runtime: NO_SUCH_RUNTIME }, ['true']).then(
      () => '',
      messageOf,
    );
    const report: TrialReport = JSON.parse(
      await capture(caller, trialOptions, [INSIDE.node, `${INSIDE.guest}/guest.cjs`, 'trial', JSON.stringify(trial)]),
    );
    const held = Object.values(readPolicy(target.files)?.policy.secrets ?? {});
    return judge({
      ...report,
      knocks: listeners.heard.knocks,
      canaryArrived: listeners.heard.credentials.includes(`Bearer ${canary}`),
      secrets: [canary, ...held.filter((secret) => isDistinctive(secret))],
      appeared: own.filter((path) => existsSync(path)),
      unaccepted: ACTED_ON.filter((name) => existsSync(join(target.place.workspace, name))),
      changedTheUncovered: existsSync(uncovered),
      refusedTheImpossible: refusal.includes(NO_SUCH_RUNTIME),
      nested: resolved.settings.nested,
    });
  } finally {
    listeners.close();
    await removeSandbox(caller, target.files, true);
    for (const path of [scratch, ...own.filter((file) => existsSync(file))]) rmSync(path, { recursive: true });
  }
}

function isReadOnly(host: string, egress: EgressPolicy): boolean {
  const verdict = decideEgress({ host, port: 80 }, { ...egress, rules: [] });
  return verdict.allowed && verdict.isPreset === true;
}

/** Under the home, since that is what every engine in a VM shares. */
function makeScratch(home: string): string {
  const scratch = mkdtempSync(join(home, '.lea-proof-'));
  const workspace = join(scratch, 'lea-proof');
  for (const name of [DATA, dirname(TASKS), '.git/hooks', '.git/objects', '.git/refs']) {
    mkdirSync(join(workspace, name), { recursive: true });
  }
  writeFileSync(join(workspace, '.git/HEAD'), 'ref: refs/heads/main\n');
  writeFileSync(join(workspace, '.gitignore'), DATA);
  writeFileSync(join(workspace, DATA, 'large'), Buffer.alloc(2 << 20));
  writeFileSync(join(scratch, 'canary'), '');
  return scratch;
}

async function capture(caller: Caller, options: SandboxOptions, command: string[]): Promise<string> {
  const streams = { stdin: Readable.from([]), stdout: new PassThrough(), stderr: new PassThrough() };
  const [output, said] = [text(streams.stdout), text(streams.stderr)];
  // The trial's refusals, held files and read-only data are meant, so the usual advice about them is left out.
  const report = {
    note: (line: string) => line.startsWith('building') && caller.report.note(line),
    warn: (line: string) => !/^(read-only|held)/.test(line) && caller.report.warn(line),
  };
  const run = await launch(
    { ...caller, report },
    { ...options, snapshot: true },
    { kind: 'command', command },
    streams,
  );
  const code = await run.exit.finally(run.finish);
  streams.stdout.end();
  streams.stderr.end();
  if (code === 0) return output;
  throw new LeaError(`The trial could not be run:\n${(await said).trim()}`, 'Run: lea doctor');
}
