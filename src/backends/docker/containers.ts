import { join } from 'node:path';
import profile from '../../../seccomp/profile.json' with { type: 'json' };
import additions from '../../../seccomp/variants.json' with { type: 'json' };
import { INSIDE, PROXY_ENVIRONMENT } from '../../policy/inside.ts';
import { renewalsDirectoryFor, sharedFiles, stopDirectoryFor } from '../../protocol/layout.ts';
import { writeAtomic } from '../../system/files.ts';
import { GUEST_NODE, PROXY_NODE } from '../../system/installation.ts';
import { proxyOwner, type User } from '../../system/user.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import type { SandboxPlan } from '../backend.ts';
import { ARCHITECTURES, sandboxFilter } from '../native/filter.ts';
import type { ContainerSpec, EngineFacts, Labels } from './engine.ts';
import { resourcesFor } from './limits.ts';
import { lockMount } from './locks.ts';
import { LABEL, type Names } from './names.ts';
import { APPARMOR_PROFILE, withPodman } from './nested.ts';
import { proxyRuntime, type Runtime } from './runtime.ts';
import { addressIn } from './subnets.ts';

/** What a plan does not know: the engine, and what has been made for the sandbox so far. */
export interface Site {
  engine: EngineFacts;
  images: { agent: string; proxy: string };
  runtime: Runtime;
  subnet: string;
  names: Names;
  labels: Labels;
}

// Reserved for documentation and unrouted, so that the engine's resolver has nowhere to send a query.
export const NO_RESOLVER = '192.0.2.1';
const INIT = [INSIDE.perl, '-f', `${INSIDE.guest}/init.pl`, process.arch];
const PROXY_LIMITS = { cpus: '100%', memory: '512m', pids: 256, required: [] };
// A closed connection keeps its port for a minute. Past a few hundred a second, the search for a free one takes over.
const REUSE_PORTS = { 'net.ipv4.tcp_tw_reuse': '1' };
const PROXY_HOME = '/lea/shared';
const PROXY_STOP = `${PROXY_HOME}/stop`;
const PROXY_RENEWALS = `${PROXY_HOME}/renewals`;

export function hasSecurityOption(engine: EngineFacts, name: string): boolean {
  return engine.SecurityOptions?.some((option) => option.split(',')[0] === `name=${name}`) ?? false;
}

/** Under a rootless engine the container's root is the user, and any other id would be a stranger to their files. */
export function containerUser(user: User, engine: EngineFacts): User {
  return hasSecurityOption(engine, 'rootless') ? { ...user, uid: 0, gid: 0 } : user;
}

export function agentSpec(plan: SandboxPlan, site: Site, files: Mount[]): ContainerSpec {
  const { names } = site;
  const { uid, gid } = containerUser(plan.user, site.engine);
  const scratch = 'rw,exec,nosuid,nodev,mode=1777';
  const variants: Variant[] = site.runtime.family === 'gvisor' ? ['gvisor'] : [];
  if (plan.nested) variants.push('nested');
  const spec: ContainerSpec = {
    name: names.agent,
    Image: site.images.agent,
    Entrypoint: [...INIT, INSIDE.node, ...GUEST_NODE, `${INSIDE.guest}/guest.cjs`, 'reside'],
    // The init's stdin ends when the monitor that is attached to it dies.
    OpenStdin: true,
    StdinOnce: true,
    Hostname: plan.id,
    User: `${uid}:${gid}`,
    WorkingDir: '/',
    Labels: { ...site.labels, [LABEL.role]: 'agent', [LABEL.kernel]: site.runtime.family },
    HostConfig: {
      ...confinement(site.engine, variants),
      ...(plan.runtime !== 'default' && { Runtime: site.runtime.name }),
      ...resourcesFor(plan.limits, site.engine),
      // Even where the engine adds its own by default: only the first process is safe from a run's signals.
      Init: false,
      // Its stdout carries the output of every run.
      LogConfig: { Type: 'none', Config: {} },
      NetworkMode: names.internal,
      // Programs ask the proxy for names, but can still reach the engine's resolver.
      Dns: [NO_RESOLVER],
      // Every connection goes to one address. A second kernel has a network stack of its own.
      ...(site.runtime.family === 'host-kernel' && { Sysctls: REUSE_PORTS }),
      ExtraHosts: [`${INSIDE.proxyHost}:${proxyAddress(site)}`],
      Mounts: [...[...plan.mounts, ...files].map(toBind), ...plan.locks.map(lockMount)],
      ...(plan.locks.length > 0 && { GroupAdd: [...new Set(plan.locks.map((lock) => String(lock.gid)))] }),
      Tmpfs: { '/tmp': scratch, '/var/tmp': scratch, [INSIDE.run]: scratch },
      // Browsers crash with Docker's 64 MB. Like the other scratch space, it counts against the memory limit.
      ShmSize: 1024 ** 3,
    },
    NetworkingConfig: { EndpointsConfig: { [names.internal]: fixedAt(addressIn(site.subnet, 3)) } },
  };
  return plan.nested ? withPodman(spec, site.runtime.family) : spec;
}

export function proxySpec(plan: SandboxPlan, site: Site): ContainerSpec {
  const { names } = site;
  const { uid, gid } = containerUser({ ...plan.user, ...proxyOwner(plan.user) }, site.engine);
  const [outside, inside] = [sharedFiles(plan.directory), sharedFiles(PROXY_HOME)];
  const options = [`--address=${proxyAddress(site)}`, `--stop=${PROXY_STOP}`, `--renewals=${PROXY_RENEWALS}`];
  return {
    name: names.proxy,
    Image: site.images.proxy,
    Entrypoint: ['node', ...PROXY_NODE, '/lea/proxy.cjs', ...options],
    User: `${uid}:${gid}`,
    WorkingDir: PROXY_HOME,
    Env: Object.entries(PROXY_ENVIRONMENT).map((pair) => pair.join('=')),
    Labels: { ...site.labels, [LABEL.role]: 'proxy' },
    HostConfig: {
      ...confinement(site.engine, []),
      Runtime: proxyRuntime(site.engine),
      ...resourcesFor(PROXY_LIMITS, site.engine),
      Init: true,
      LogConfig: { Type: 'json-file', Config: { 'max-size': '1m' } },
      NetworkMode: names.egress,
      RestartPolicy: { Name: 'on-failure', MaximumRetryCount: 20 },
      Tmpfs: { [inside.bridge]: `rw,mode=700,uid=${uid},gid=${gid},size=64k` },
      // It has a foot in each network, and must not carry packets between them. It listens on 53, 80 and 443.
      Sysctls: { 'net.ipv4.ip_forward': '0', 'net.ipv4.ip_unprivileged_port_start': '0', ...REUSE_PORTS },
      Mounts: [
        toBind({ source: outside.control, target: inside.control, writable: false }),
        toBind({ source: stopDirectoryFor(plan.directory), target: PROXY_STOP, writable: false }),
        toBind({ source: renewalsDirectoryFor(plan.directory), target: PROXY_RENEWALS, writable: true }),
        toBind({ source: outside.seal, target: inside.seal, writable: true }),
        toBind({ source: outside.log, target: inside.log, writable: true }),
      ],
    },
    NetworkingConfig: { EndpointsConfig: { [names.egress]: {}, [names.internal]: fixedAt(proxyAddress(site)) } },
  };
}

/**
 * gVisor can leave the container's seccomp profile off a process. So the guest's
 * `enter.sh` loads this file. That takes no-new-privileges, which nested containers cannot have.
 */
export function writeRunFilter(plan: SandboxPlan, runtime: Runtime): Mount[] {
  const architecture = ARCHITECTURES[process.arch];
  if (runtime.family !== 'gvisor' || plan.nested || !architecture) return [];
  const source = join(plan.directory, 'filter.bpf');
  writeAtomic(source, sandboxFilter(architecture), { mode: 0o644 });
  return [{ source, target: `${INSIDE.root}/filter.bpf`, writable: false }];
}

function confinement(engine: EngineFacts, variants: Variant[]): ContainerSpec['HostConfig'] {
  // no-new-privileges would void the file capabilities of newuidmap, and Docker's AppArmor profile refuses mounts.
  const forPodman = hasSecurityOption(engine, 'apparmor') ? [`apparmor=${APPARMOR_PROFILE}`] : [];
  const options = variants.includes('nested') ? forPodman : ['no-new-privileges'];
  return {
    CapDrop: ['ALL'],
    SecurityOpt: [...options, `seccomp=${JSON.stringify(profileWith(variants))}`],
    ReadonlyRootfs: true,
    // Under userns-remap the user's uid would otherwise become one that owns none of their files.
    ...(hasSecurityOption(engine, 'userns') && { UsernsMode: 'host' }),
  };
}

/** The first address is left for the gateway that LEA_ALLOW_GATEWAY accepts. */
export function proxyAddress(site: Site): string {
  return addressIn(site.subnet, 2);
}

function fixedAt(address: string) {
  return { IPAMConfig: { IPv4Address: address } };
}

export function toBind({ source, target, writable }: Mount) {
  return { Type: 'bind' as const, Source: source, Target: target, ReadOnly: !writable };
}

export type Variant = Exclude<keyof typeof additions, 'version'>;

/** lea's seccomp profile, with the calls that some variants need allowed outright. */
export function profileWith(wanted: Variant[]): object {
  return profileAllowing(wanted.flatMap((variant) => additions[variant].allow));
}

export function profileAllowing(allowed: string[]): object {
  const others = profile.syscalls.map((rule) => ({
    ...rule,
    names: rule.names.filter((name) => !allowed.includes(name)),
  }));
  const rules = [...others, { names: allowed, action: 'SCMP_ACT_ALLOW' }];
  return { ...profile, syscalls: rules.filter(({ names }) => names.length > 0) };
}
