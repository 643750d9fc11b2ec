import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { INSIDE } from '../../policy/inside.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import type { SandboxPlan } from '../backend.ts';
import { GuestOutput } from '../guest-process.ts';
import { directMounter, MOUNT_SCRIPT } from '../mounter.ts';
import { talkTo } from '../script.ts';
import type { Confirm } from '../steady-paths.ts';
import { hasSecurityOption, profileAllowing, type Site, toBind } from './containers.ts';
import type { ContainerSpec, Engine } from './engine.ts';
import { LABEL } from './names.ts';
import { proxyRuntime } from './runtime.ts';
import { withSelinux } from './selinux.ts';
import { stdioOf } from './streams.ts';

const CALLS = ['open_tree', 'move_mount', 'mount_setattr', 'openat2', 'setns'];
// To mount, to enter a mount namespace, to open that of another user's process, and to pass that user's directories.
const CAPABILITIES = ['SYS_ADMIN', 'SYS_CHROOT', 'SYS_PTRACE', 'DAC_READ_SEARCH'];

/** Adds mounts to the agent's container, by way of a short-lived one that has their sources. */
export async function mountByContainer(
  engine: Engine,
  plan: SandboxPlan,
  site: Site,
  mounts: Mount[],
  confirm: Confirm,
): Promise<void> {
  const sources = [...new Set(mounts.map(({ source }) => source))];
  const placeOf = (source: string) => `/sources/${sources.indexOf(source)}`;
  const writable = new Set(mounts.filter((mount) => mount.writable).map(({ source }) => source));
  const shown = sources.map((source) => ({ source, target: placeOf(source), writable: writable.has(source) }));
  const spec = mounterSpec(site, shown);
  const id = await engine.createContainer(
    hasSecurityOption(site.engine, 'selinux') ? withSelinux(spec, { ...plan, mounts }) : spec,
  );
  try {
    const said = new GuestOutput();
    const stream = stdioOf(await engine.attach(id), (chunk) => said.add(chunk));
    const closed = new Promise((resolve) => stream.once('close', resolve));
    const mounter = talkTo(stream, () => said.read(closed));
    await engine.startContainer(id);
    const orders = mounts.map((mount) => ({ ...mount, source: placeOf(mount.source) }));
    await directMounter(mounter, orders, confirm);
  } catch (error) {
    await engine.removeContainer(id).catch(() => {});
    throw error;
  }
}

/**
 * The sandbox sees its process. The kernel lets nobody trace one that has more capabilities, or open its files and
 * namespaces, so it keeps them to the end. The image is the proxy's, in which no setting has a say.
 */
function mounterSpec(site: Site, sources: Mount[]): ContainerSpec {
  const has = (option: string) => hasSecurityOption(site.engine, option);
  return {
    name: `${site.names.agent}-mount-${randomBytes(4).toString('hex')}`,
    Image: site.images.proxy,
    Entrypoint: [INSIDE.perl, '-f', '-e', readFileSync(MOUNT_SCRIPT, 'utf8'), '1', 'container'],
    OpenStdin: true,
    StdinOnce: true,
    User: '0:0',
    WorkingDir: '/',
    NetworkDisabled: true,
    Labels: { ...site.labels, [LABEL.role]: 'mount' },
    HostConfig: {
      AutoRemove: true,
      Init: false,
      Runtime: proxyRuntime(site.engine),
      PidMode: `container:${site.names.agent}`,
      NetworkMode: 'none',
      ReadonlyRootfs: true,
      LogConfig: { Type: 'none', Config: {} },
      CapDrop: ['ALL'],
      CapAdd: CAPABILITIES,
      SecurityOpt: [
        'no-new-privileges',
        `seccomp=${JSON.stringify(profileAllowing(CALLS))}`,
        // The usual policies for a container refuse every mount.
        ...(has('apparmor') ? ['apparmor=unconfined'] : []),
        ...(has('selinux') ? ['label=type:spc_t'] : []),
      ],
      ...(has('userns') && { UsernsMode: 'host' }),
      Mounts: sources.map(toBind),
    },
  };
}
