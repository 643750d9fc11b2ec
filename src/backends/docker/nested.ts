import { join } from 'node:path';
import { LeaError } from '../../errors.ts';
import { javaVariables } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import { shellWord } from '../../policy/text.ts';
import { TRUST, trustVariables } from '../../policy/trust.ts';
import { installed } from '../../system/installation.ts';
import type { User } from '../../system/user.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import type { SandboxPlan } from '../backend.ts';
import { writeShared } from '../shared-file.ts';
import type { ContainerSpec } from './engine.ts';
import type { RuntimeFamily } from './runtime.ts';

export const APPARMOR_PROFILE = 'lea';
const STORAGE = '/lea/nested';
const TUN = '/dev/net/tun';

/** Root may write to /proc/sys without any capability, and through kernel.core_pattern run a program on the host. */
export function checkNestedUser(user: User): void {
  if (user.uid !== 0) return;
  throw new LeaError(
    "lea does not run nested containers for root: they need /proc unmasked, where root can change the host's kernel.",
    'Run lea as an ordinary user, or set nested to false.',
  );
}

export function checkNestedEngine(isRootless: boolean): void {
  if (!isRootless) return;
  throw new LeaError(
    'lea cannot run nested containers on a rootless engine, which has no user ids to spare for them.',
    'Set nested to false, or use an engine that runs as root.',
  );
}

/** The agent's container with the room, the device and the capabilities that rootless Podman needs. */
export function withPodman(spec: ContainerSpec, family: RuntimeFamily): ContainerSpec {
  const { Mounts = [], Tmpfs } = spec.HostConfig ?? {};
  const nested = {
    ...spec,
    HostConfig: {
      ...spec.HostConfig,
      // For a user other than root this fills only the bounding set, from which newuidmap and newgidmap draw.
      CapAdd: ['SETUID', 'SETGID'],
      // The kernel mounts a new /proc only for someone who can see the whole of the old one.
      MaskedPaths: ['/sys/firmware', '/sys/devices/virtual/powercap'],
      ReadonlyPaths: [],
      Devices: [{ PathOnHost: TUN, PathInContainer: TUN, CgroupPermissions: 'rw' }],
      // Layers cannot lie on overlayfs or virtio-fs. A volume without a name goes with its container.
      ...(family === 'kata'
        ? { Tmpfs: { ...Tmpfs, [STORAGE]: 'rw,exec,suid,nodev,mode=1777' } }
        : { Mounts: [...Mounts, { Type: 'volume' as const, Source: '', Target: STORAGE }] }),
    },
  };
  return family === 'gvisor' ? sharingNetwork(nested) : nested;
}

/** The variables that the image's `lea-crun` gives nested containers, so that they trust what the sandbox does. */
export function writeNestedTrust({ nested, directory }: SandboxPlan): Mount[] {
  if (!nested) return [];
  const source = join(directory, 'nested-trust.json');
  writeShared(source, JSON.stringify({ ...trustVariables(), ...javaVariables(TRUST.keystore) }));
  return [{ source, target: `${INSIDE.root}/nested-trust.json`, writable: false }];
}

/** Without a tun device, nested containers use the sandbox's own network. */
export function sharingNetwork(spec: ContainerSpec): ContainerSpec {
  return {
    ...spec,
    Env: [...(spec.Env ?? []), 'LEA_NESTED_NETWORK=shared'],
    HostConfig: { ...spec.HostConfig, Devices: [] },
  };
}

export function lacksTun(error: unknown): boolean {
  return error instanceof LeaError && error.message.includes(`device "${TUN}"`);
}

/** Only root can list the loaded profiles, so the engine's failure is the first that lea learns of it. */
export function explainMissingProfile(error: unknown): never {
  if (!(error instanceof LeaError && /apparmor/i.test(error.message))) throw error;
  const source = shellWord(installed('config/apparmor/lea'));
  const target = `/etc/apparmor.d/${APPARMOR_PROFILE}`;
  throw new LeaError(
    `Nested containers need the AppArmor profile ${APPARMOR_PROFILE}, which could not be applied. ${error.message}`,
    `Load it on the engine's machine: sudo install -m 644 ${source} ${target} && sudo apparmor_parser -r ${target}`,
  );
}
