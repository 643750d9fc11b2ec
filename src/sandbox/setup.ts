import { lstatSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Backend } from '../backends/backend.ts';
import { agentStore, type Paths } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { guardedPaths } from '../integrations/lock-family/directory.ts';
import { isWithin } from '../policy/paths.ts';
import { AUTHORITY_KEY, type Credentials, type ProxyPolicy } from '../protocol/policy.ts';
import type { StartedState } from '../protocol/proxy.ts';
import { digest } from '../system/digest.ts';
import { realPath } from '../system/links.ts';
import { type MountPoint, type Setup, sharedSettings } from './diff.ts';
import { currentCredentials } from './keys.ts';
import { admit, fixedPolicy, type Lasting, proxyPolicy } from './proxy-policy.ts';
import type { Launch } from './resolve.ts';
import { prepareView, readOnlyPaths } from './view.ts';

const CHANGED = 'the settings, which have changed since it started';

/* A launch's plan as it meets the disk. The caller holds the sandbox's lock. */

export function prepareDirectories({ files, view }: Launch, paths: Paths): void {
  const mounted = [files.home, files.mirror, files.kube, files.gitSettings];
  for (const directory of [files.directory, join(files.claims, files.id), ...mounted]) {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  }
  mkdirSync(agentStore(paths), { recursive: true });
  prepareView(view, files);
}

export function setupOf(paths: Paths, launch: Launch, backend: Backend, credentials: Credentials): Setup {
  const { plan, choice, resolved, overrides } = launch;
  return {
    walls: digest(JSON.stringify([plan, choice])),
    images: backend.revision(plan),
    mountPoints: mountPointsOf(launch),
    locks: plan.locks,
    settings: sharedSettings(resolved, overrides, choice),
    credentials: currentCredentials(paths, credentials),
  };
}

/** Of what runs must agree on. */
export function digestOf({ settings }: Setup): string {
  return digest(JSON.stringify(settings));
}

/** What is known of a sandbox that an earlier monitor started. Its policy has gone if it was stopped meanwhile. */
export function foundAs(
  paths: Paths,
  launch: Launch,
  { state, policy: stored }: { state: StartedState; policy: ProxyPolicy | undefined },
): { setup: Setup; lasting: Lasting; policy: ProxyPolicy } {
  const lasting = stored
    ? {
        admitted: stored.admitted,
        authority: { certificate: stored.authority, key: stored.secrets[AUTHORITY_KEY] ?? '' },
      }
    : admit(launch.files.id, undefined, {}, false);
  const keyless = () => fixedPolicy(launch, { routes: {}, secrets: {} }, lasting);
  const policy = stored ?? proxyPolicy(paths, launch, launch.resolved, keyless());
  const { plan, resolved, overrides, choice } = launch;
  // Its walls and images are not known, so once it is idle, a launch starts it anew.
  const setup = { walls: '', images: '', mountPoints: mountPointsOf(launch), locks: plan.locks, credentials: policy };
  const now: Setup = { ...setup, settings: sharedSettings(resolved, overrides, choice) };
  const isAsStarted = digestOf(now) === state.remote?.setup;
  return { policy, lasting, setup: isAsStarted ? now : { ...now, settings: { ...now.settings, [CHANGED]: true } } };
}

function mountPointsOf({ plan, view }: Launch): MountPoint[] {
  const { workspace, envContent, readOnly, listed, lockFamily } = view;
  const inWorkspace = (kind: MountPoint['kind'], name: string) => ({
    kind,
    name,
    identity: identityOf(join(workspace, name)),
  });
  // What is not yet a mount point, a running agent could swap for a link just as the next run mounts it.
  const others = [...listed.map(({ real }) => real), ...guardedPaths(lockFamily)];
  const isNamed = (source: string) =>
    others.includes(source) || readOnlyPaths(view).some((path) => isWithin(path, source));
  const directories = plan.mounts.filter(
    ({ source }) => source === workspace || (isWithin(source, workspace) && !isNamed(source)),
  );
  return [
    { kind: 'workspace', name: workspace, identity: directories.map(({ source }) => identityOf(source)).join() },
    ...(envContent ? [{ kind: 'env-file' as const, name: view.envFile ?? '', identity: digest(envContent) }] : []),
    ...view.private.map((name) => inWorkspace('private', name)),
    ...readOnly.map(({ path }) => inWorkspace('read-only', path)),
    ...others.map((name): MountPoint => ({ kind: 'mount', name, identity: identityOf(name) })),
  ];
}

/** An inode's number is soon used again, so its birth counts too. */
function identityOf(path: string): string {
  const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
  if (!stats || realPath(path) !== path) throw new LeaError(`${path} changed as the sandbox started.`, 'Try again.');
  return `${stats.ino}:${stats.birthtimeNs || (stats.isFile() ? stats.ctimeNs : 0)}`;
}
