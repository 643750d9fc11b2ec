import type { Duplex } from 'node:stream';
import type { Autonomy } from '../agents/agent.ts';
import type { KubernetesSettings } from '../config/kubernetes.ts';
import type { BackendName } from '../config/names.ts';
import type { Paths } from '../config/paths.ts';
import type { DownloadProxy } from '../config/upstream.ts';
import type { HostEnvironment } from '../policy/environment.ts';
import type { Lock, VolumeFacts } from '../policy/locks.ts';
import type { RunSpec } from '../protocol/guest.ts';
import type { KeptRun } from '../protocol/sidecar.ts';
import type { Reporter } from '../system/reporter.ts';
import type { User } from '../system/user.ts';
import type { Mount } from '../workspace/mounts/arrange.ts';
import type { Diagnosis } from './diagnosis.ts';
import type { ImagePlan } from './image.ts';
import type { ImageShelf } from './image-shelf.ts';

/** The machine and the user that a backend works for. */
export interface Host {
  env: HostEnvironment;
  paths: Paths;
  report: Reporter;
  /** For a launch: the directories that a sandbox can write, or once could. */
  writable?: () => string[];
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

/** A symbolic link inside, to one of lea's directories. */
export interface Link {
  path: string;
  target: string;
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
  /** For a backend that cannot substitute. Where it cannot make one, variables name the target in place of the path. */
  links?: Link[];
  /** The files in the workspace that those mounts cover. */
  hidden: string[];
  /** What is mounted read-only in the workspace because no snapshot holds it. */
  readOnly: string[];
  /** The workspace inside is a task's copy. */
  isTask?: boolean;
  /** For a backend that sends it elsewhere: the directory of the workspace's tasks, and `workspace.hide` as it is now. */
  task?: { store: string; name: string; hide: string[] };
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
  /** Only on Kubernetes. */
  cluster?: KubernetesSettings;
}

/** A guest that has been started inside the walls, with the loopback, /tmp and processes that its runs share. */
export interface GuestProcess {
  /** Its stdin and stdout. It closes when the guest has gone, and closing it tells the guest to end everything. */
  stream: Duplex;
  /** What the guest calls itself to the proxy, where a sandbox can have several. */
  name: string | undefined;
  /** Whether nothing but the guest is running there, as the host sees it. True where the host cannot see. */
  isAlone(): Promise<boolean>;
  /** What it, or what was to build its walls, said on stderr. */
  output(): Promise<string>;
  /** Why it has gone, where the backend knows. */
  loss?(): string | undefined;
  /** Ends it and all its processes, without its help. It may be paused. */
  end(): Promise<void>;
  /** Holds all its processes still, without its help. If it throws, some may be running. Pausing twice is as once. */
  pause(): Promise<void>;
  resume(): Promise<void>;
  /**
   * Adds mounts, in order, whether or not it is paused. Each target exists, and no link leads to one or to a source.
   * If it throws, the first few may be there. Undefined where running walls cannot be changed.
   */
  mount: ((mounts: Mount[]) => Promise<void>) | undefined;
}

/** How a launch's run fits a backend. Where the host's programs are shown, that depends on the launch's PATH. */
export interface Fit {
  /** Runs share a guest if they have the same key. */
  guestKey: string;
  /** What a run has of the host's programs, where it has no image. */
  host?: { searchPath: string; readOnly: string[] };
  /** Adds the backend's own variables, and moves lea's paths if it must. */
  adapt(spec: RunSpec): RunSpec;
}

/** Undefined when there is no such volume. */
export type InspectVolume = (name: string) => Promise<VolumeFacts | undefined>;

export interface StartedSandbox {
  guest: GuestProcess;
  /** Throws unless the walls are still as planned. It is called before every run, so it asks no engine. */
  verify(report: Reporter): void;
  /** Whether what restarts the proxy is still there. Only where that can be told at no cost. */
  isSupervised?(): boolean;
  /** Only on another machine. */
  remote?: RemoteSandbox;
}

/** The proxy's logs, counts and questions; or those, and the task's files. */
export type Collected = 'logs' | 'work';

/** A monitor's hold on a sandbox that has no file in common with this machine, and goes on without it. */
export interface RemoteSandbox {
  /** Before each run: proves the walls, and sends what has changed here. */
  prepare(plan: SandboxPlan, spec: RunSpec): Promise<void>;
  /** Throws, with the cause, unless this machine now has what the sandbox had. */
  collect(what: Collected): Promise<void>;
  /** Ends the guest, lets its runs be told to their end, and collects all. If it throws, something is still to be had. */
  withdraw(): Promise<void>;
  /** Has a run hear of a lost connection. Gives what ends that. */
  tell(report: Reporter): () => void;
  /** Lets go, and ends nothing. */
  close(): void;
}

export interface RejoinedSandbox extends StartedSandbox {
  kept: KeptRun[];
}

export interface RemoteBackend {
  /** Finds a sandbox again. Its guest answers the start of one of these runs with all that the run has done. */
  rejoin(id: string, runs: string[]): Promise<RejoinedSandbox>;
  /** What a task had written at the last collection, and did not come back. A directory's path ends in a slash. */
  leftBehind(id: string): Promise<string[]>;
  /** Deletes what `remove` keeps, too. */
  discard(id: string): Promise<void>;
}

export interface Presence {
  id: string;
  /** False for the remains of a sandbox. */
  up: boolean;
}

/** What builds the walls, for one host environment. Callers hold the sandbox's lock for `start` and `remove`. */
export interface Backend {
  name: BackendName;
  /** What to open to find the same backend again: an engine's socket, say. */
  endpoint: string;
  /** Whether names resolve inside, and lead to the proxy. Without that, only programs that look for it find it. */
  resolvesNames: boolean;
  /** Only where it builds images. */
  images?: ImageShelf;
  /** Only where sandboxes are on another machine, and so outlive their monitor. */
  remote?: RemoteBackend;
  /** Throws, naming it, for any part of the plan that this backend cannot give. */
  check(plan: SandboxPlan): void;
  /** For `lea doctor`. Throws if the backend does not answer at all. */
  diagnose(): Promise<Diagnosis>;
  /** Only where locks can be given: how to look up their volumes. Throws if the plan's runtime rules them out. */
  lockVolumes?(plan: SandboxPlan): Promise<InspectVolume>;
  /** Changes when a running sandbox would be out of date, as with another image. Asks no engine. */
  revision(plan: SandboxPlan): string;
  /** Builds what is missing. */
  prepare(plan: SandboxPlan, proxy: DownloadProxy | undefined): Promise<void>;
  /** Only where images come from a registry: puts them there, with these entries of the agents' store. */
  publish?(plan: SandboxPlan, entries: string[], proxy: DownloadProxy | undefined): Promise<unknown>;
  /** The sandboxes that this backend has anything of. */
  list(): Promise<Presence[]>;
  /** Asks no engine, since every launch waits for it. */
  fit(plan: SandboxPlan): Fit;
  /** Starts the proxy and a guest. Neither need be ready when this returns. */
  start(plan: SandboxPlan, signal?: AbortSignal): Promise<StartedSandbox>;
  /** Starts another guest in a running sandbox. Only where `guestKey` can differ between launches. */
  addGuest?(plan: SandboxPlan): Promise<GuestProcess>;
  /** A stream to the proxy's bridge socket. */
  dialProxy(plan: SandboxPlan): Promise<Duplex>;
  /** What a proxy said before it failed to start. */
  proxyOutput(id: string): Promise<string>;
  remove(id: string): Promise<void>;
}
