import type { Duplex, Readable, Writable } from 'node:stream';
import type { Autonomy } from '../agents/agent.ts';
import type { DownloadProxy } from '../config/downloads.ts';
import type { BackendName } from '../config/names.ts';
import type { Paths } from '../config/paths.ts';
import type { Environment, HostEnvironment } from '../policy/environment.ts';
import type { Lock, VolumeFacts } from '../policy/locks.ts';
import type { Reporter } from '../system/reporter.ts';
import type { User } from '../system/user.ts';
import type { Mount } from '../workspace/mounts/arrange.ts';
import type { ImagePlan } from './image.ts';

/** The machine and the user that a backend works for. */
export interface Host {
  env: HostEnvironment;
  paths: Paths;
  report: Reporter;
}

export interface Limits {
  /** Cores, or a share like `75%`. */
  cpus: string | number;
  /** A size like `8g`, or a share. */
  memory: string | number;
  pids: number;
  /** Those that the user set, and that must therefore hold. */
  required: ('cpus' | 'memory' | 'pids')[];
}

/** The walls of one sandbox, as plain data. If two plans are equal, one sandbox serves both. */
export interface SandboxPlan {
  id: string;
  workspace: string;
  /** On the host: the files shared with the proxy, and room for the backend's own. */
  directory: string;
  user: User;
  /** All that the sandbox sees of the user's files. Parents come first. */
  mounts: Mount[];
  /** The files in the workspace that those mounts cover. */
  hidden: string[];
  /** What is mounted read-only in the workspace because no snapshot holds it. */
  readOnly: string[];
  /** The agents' instructions and managed settings depend on it. */
  autonomy: Autonomy;
  limits: Limits;
  image: ImagePlan;
  /** Certificate authorities that the sandbox trusts beside the usual ones, as PEM. */
  authorities: string[];
  /** The consoles whose sockets it gets. There are none until a backend has confirmed them. */
  locks: Lock[];
  runtime: string;
  nested: boolean;
  allowGateway: boolean;
  selinuxRelabel: boolean;
}

export interface TerminalSize {
  columns: number;
  rows: number;
}

export interface RunStreams {
  stdin: Readable;
  stdout: Writable;
  stderr: Writable;
  /** Given when the command should have a terminal. */
  terminal?: TerminalSize | undefined;
}

export interface RunSpec {
  id: string;
  /** The arguments of the guest's `enter.sh`. */
  command: string[];
  env: Environment;
}

export interface RunningCommand {
  /** The exit code, or 128 plus the number of a signal. */
  exit: Promise<number>;
  signal(signal: NodeJS.Signals): void;
  resize(size: TerminalSize): void;
  /** It has a terminal of its own, never the caller's, so the caller must pass every key on. */
  hasTerminal: boolean;
}

/** Undefined when there is no such volume. */
export type InspectVolume = (name: string) => Promise<VolumeFacts | undefined>;

export interface Presence {
  id: string;
  /** False for the remains of a sandbox. */
  up: boolean;
}

/** What builds the walls. Callers hold the sandbox's lock for `start`, `endLeftovers` and `remove`. */
export interface Backend {
  name: BackendName;
  /** What to open to find the same backend again: an engine's socket, say. */
  endpoint: string;
  /** Throws, naming it, for any part of the plan that this backend cannot give. */
  check(plan: SandboxPlan): void;
  /** Only where locks can be given: how to look up their volumes. Throws if the plan's runtime rules them out. */
  lockVolumes?(plan: SandboxPlan): Promise<InspectVolume>;
  /** Builds what is missing. The result changes when a running sandbox would be out of date. */
  prepare(plan: SandboxPlan, proxy: DownloadProxy | undefined): Promise<string>;
  /** The sandboxes that this backend has anything of. */
  list(): Promise<Presence[]>;
  start(plan: SandboxPlan): Promise<void>;
  /** Throws unless the walls of a started sandbox are as planned. */
  verify(plan: SandboxPlan): Promise<void>;
  /** A stream to the proxy's bridge socket. */
  dialProxy(plan: SandboxPlan): Promise<Duplex>;
  /** What a proxy said before it failed to start. */
  proxyOutput(id: string): Promise<string>;
  run(plan: SandboxPlan, spec: RunSpec, streams: RunStreams): Promise<RunningCommand>;
  /** Ends a run whose launcher has died. */
  killRun(id: string, run: string): Promise<void>;
  /** Ends every process that runs have left behind. */
  endLeftovers(id: string): Promise<void>;
  remove(id: string): Promise<void>;
}
