import type { SandboxPlan } from '../backends/backend.ts';
import { type BackendChoice, filesOf } from '../backends/select.ts';
import { certificateFiles, readCertificates } from '../config/certificates.ts';
import { resolveCredentials, withStoredKeys } from '../config/credentials.ts';
import { type KeySources, keySources } from '../config/key-sources.ts';
import type { ResolvedSettings } from '../config/layers.ts';
import { loadSettings, type SettingsCache } from '../config/load.ts';
import { hasImage } from '../config/names.ts';
import { agentStore, type Paths } from '../config/paths.ts';
import { guardedPaths } from '../integrations/lock-family/directory.ts';
import type { Environment, HostEnvironment } from '../policy/environment.ts';
import type { TerminalSize } from '../protocol/guest.ts';
import type { Credentials } from '../protocol/policy.ts';
import { SecretStore } from '../secrets/store.ts';
import { refuseIfStopped } from '../supervision/estop/guard.ts';
import type { Inheritance } from '../system/inheritance.ts';
import type { Client } from '../system/installation.ts';
import { currentUser } from '../system/user.ts';
import { admittedVariables } from './admission.ts';
import { chooseFor } from './choice.ts';
import { checkCloudFiles, cloudSecrets } from './clouds.ts';
import { checkDockerfile } from './dockerfile.ts';
import { checkExposure, checkTrusted, installationDirectories } from './exposure.ts';
import { type PlaceFiles, placeFiles } from './identity.ts';
import { makePlan } from './plan.ts';
import { type Program, providerChoice, type RunOptions } from './program.ts';
import { findReadOnly, scopeOf } from './read-only.ts';
import { everWritable, refuseLostRecord } from './record.ts';
import { type Caller, findTarget, type SandboxOptions, type SandboxTarget } from './target.ts';
import { trustedImage } from './trust/files.ts';
import { readOnlyPaths, storeLinks, surveyView, type View, viewMounts } from './view.ts';
import { checkView } from './view-checks.ts';

/** All that a launch depends on, since the monitor's own environment and directory are those of no client. */
export interface LaunchRequest {
  env: HostEnvironment;
  cwd: string;
  paths: Paths;
  client: Client;
  umask: number;
  inheritance: Inheritance;
  options: SandboxOptions & RunOptions;
  program: Program;
  terminal?: TerminalSize | undefined;
  /** The descriptors whose output reaches the user's terminal. */
  screens: number[];
  mergesOutput: boolean;
  /** A person is there, who should hear of earlier runs. With `canAnswer`, they can be asked too. */
  isAttended: boolean;
  canAnswer: boolean;
  /** If the client goes, the run goes on detached. */
  survives: boolean;
}

/** The sandbox that a caller's settings ask for. */
export interface Launch extends SandboxTarget {
  files: PlaceFiles;
  resolved: ResolvedSettings;
  choice: BackendChoice;
  plan: SandboxPlan;
  view: View;
}

/** A launch that has passed every check of its settings and its workspace. */
export interface CheckedLaunch {
  launch: Launch;
  credentials: Credentials;
  /** The programs that give the keys which those lack. */
  sources: KeySources;
  /** The variables that the user has let in. */
  admitted: Environment;
}

/** The first step of a launch: reads the settings and the workspace, and refuses what would be unsafe. */
export function resolve(
  caller: Caller,
  { options, program }: Pick<LaunchRequest, 'options' | 'program'>,
  cache: SettingsCache,
): CheckedLaunch {
  const { env, paths } = caller;
  const target = findTarget(caller, options);
  refuseIfStopped(paths);
  refuseLostRecord(target.files);
  // Before the settings are read, since this is what makes them trustworthy.
  checkExposure(caller, target);
  const launch = describeLaunch(caller, target, cache.load(paths, target.overrides, target.place));
  const { resolved } = launch;
  checkDockerfile(paths, launch.plan);
  const certificates = certificateFiles(resolved.settings, paths.home);
  checkTrusted(launch.plan.workspace, filesOf(launch.choice), certificates);
  checkView(caller, launch, certificates);
  const providers = providerChoice(resolved, program);
  checkCloudFiles(providers, env, () => [
    ...everWritable(paths, launch),
    ...launch.view.listed.map(({ real }) => real),
  ]);
  const credentials = resolveCredentials(resolved, env, providers);
  const stored = new SecretStore(paths.state).read();
  const secrets = [...Object.values(credentials.secrets), ...stored.values(), ...cloudSecrets(credentials, env)];
  const admitted = admittedVariables(caller, resolved.settings, options.env ?? [], secrets);
  // An errand downloads a tool, so it may need a registry's key but no model's.
  const isNeeded = ([name]: [string, unknown]) =>
    name in resolved.settings.services ? !resolved.launch.modelOnly : !target.overrides.standIn;
  // A stored key stands in for a cloud's login.
  const { routes } = withStoredKeys(credentials, stored);
  const wanted = Object.entries(keySources(resolved, env, providers)).filter(([name]) => routes[name]?.source);
  const sources = Object.fromEntries(wanted.filter(isNeeded));
  return { launch, credentials, sources, admitted };
}

/** What a launch would get. It changes nothing. */
export function describeLaunch(
  caller: Caller,
  target: SandboxTarget,
  resolved = loadSettings(caller.paths, target.overrides, target.place),
): Launch {
  const { paths } = caller;
  const { place } = target;
  const files = placeFiles(paths, place);
  const view = surveyView(resolved, place, files, caller);
  const choice = chooseFor(caller, target, resolved.settings);
  const described = { ...target, files, resolved, view, choice };
  return { ...described, plan: planFor(caller, described) };
}

/** The same launch, with a new task's mounts, or the read-only data that a snapshot found. `additions` are the integrations'. */
export function replan(caller: Caller, launch: Launch, additions: Partial<SandboxPlan>): Launch {
  const { resolved, files } = launch;
  const view = { ...launch.view, readOnly: findReadOnly(files, launch.view, scopeOf(resolved.settings.workspace)) };
  return { ...launch, view, plan: { ...planFor(caller, { ...launch, view }), ...additions } };
}

function planFor(
  { paths, client }: Caller,
  { resolved, files, view, place, overrides, choice }: Omit<Launch, 'plan'>,
): SandboxPlan {
  return makePlan(resolved, {
    workspace: view.workspace,
    files,
    agentStore: agentStore(paths),
    user: currentUser(),
    image: trustedImage(paths, resolved, overrides.standIn?.place ?? place, hasImage(choice.name)),
    authorities: readCertificates(certificateFiles(resolved.settings, paths.home)),
    protect: [...installationDirectories(client), ...guardedPaths(view.lockFamily), ...readOnlyPaths(view)],
    mounts: viewMounts(view, files),
    links: storeLinks(view, files),
    readOnly: view.readOnly.map(({ path }) => path),
    isTask: view.task !== undefined,
    task: view.task && { store: view.task.store.directory, name: view.task.name, hide: view.hide },
    isOnCluster: choice.name === 'kubernetes',
  });
}
