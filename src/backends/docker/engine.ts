import { Agent, type AgentOptions, request } from 'node:http';
import type { Socket } from 'node:net';
import { release } from 'node:os';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import Docker from 'dockerode';
import { codeOf, LeaError, messageOf } from '../../errors.ts';
import type { VolumeFacts } from '../../policy/locks.ts';
import { waitUntil } from '../../system/waiting.ts';
import type { Login } from './credentials.ts';
import { OR_BUBBLEWRAP } from './discovery.ts';

export type ContainerSpec = Docker.ContainerCreateOptions & { name: string };
export type NetworkSpec = Docker.NetworkCreateOptions;
export type NetworkFacts = Docker.NetworkInspectInfo;
export type Labels = Record<string, string>;

export interface EngineVersion {
  Version?: string;
  KernelVersion?: string;
  Components?: { Name: string; Version?: string }[];
}

export interface EngineFacts {
  NCPU: number;
  MemTotal: number;
  CpuCfsQuota: boolean;
  MemoryLimit: boolean;
  PidsLimit: boolean;
  SecurityOptions?: string[] | null;
  OperatingSystem?: string;
  DefaultRuntime?: string;
  Runtimes?: Record<
    string,
    { path?: string; runtimeArgs?: string[]; runtimeType?: string; options?: Record<string, unknown> }
  >;
}

/** For the start of an answer. A stream may then take as long as it likes. */
const DEADLINE_MS = 120_000;
const REMOVAL_MS = 30_000;

/** The engine turned a request down. */
export class EngineError extends LeaError {
  readonly status: number;

  constructor(status: number, said: string) {
    super(
      `The Docker engine said: ${said}`,
      'Run lea stop and try again. If it persists, see docs/troubleshooting.md.',
    );
    this.status = status;
  }
}

/** All that lea asks of a Docker engine. */
export class Engine {
  readonly #docker: Docker;
  readonly #socket: string;

  constructor(socketPath: string) {
    this.#socket = socketPath;
    // Without a server name, Node works one out with a pattern that takes milliseconds to compile.
    const agent = new Agent({ keepAlive: true, timeout: 5_000, servername: '' } as AgentOptions);
    // The library describes each request in full, even with its debugging off, and an agent's sockets are large.
    Object.assign(agent, { [inspect.custom]: () => 'agent' });
    // The empty host keeps the library from applying DOCKER_HOST over the socket.
    this.#docker = new Docker({ socketPath, host: '', protocol: 'http', agent } as Docker.DockerOptions);
  }

  version(): Promise<EngineVersion> {
    return this.#ask(this.#docker.version());
  }

  facts(): Promise<EngineFacts> {
    return this.#ask(this.#docker.info());
  }

  async hasImage(tag: string): Promise<boolean> {
    return (await this.#askUnless([404], this.#docker.getImage(tag).inspect())) !== undefined;
  }

  async listImageTags(labels: Labels): Promise<string[]> {
    const images = await this.#ask(this.#docker.listImages({ filters: labelFilter(labels) }));
    return images.flatMap((image) => image.RepoTags ?? []);
  }

  listImages(label: string): Promise<Docker.ImageInfo[]> {
    return this.#ask(this.#docker.listImages({ filters: { label: [label] } }));
  }

  /** Gives the builder's output, one JSON message a line. */
  build(context: Readable, usesBuildKit: boolean, options: Docker.ImageBuildOptions): Promise<NodeJS.ReadableStream> {
    // A number, since the text '2' would have the library open a session, for which it needs gRPC.
    const builder = usesBuildKit ? { version: 2 as unknown as '2' } : {};
    return this.#ask(this.#docker.buildImage(context, { ...options, ...builder }));
  }

  /** Gives its progress, as a build does. */
  pull(name: string): Promise<NodeJS.ReadableStream> {
    return this.#ask(this.#docker.createImage({ fromImage: name }));
  }

  /** Gives its progress, as a build does. */
  push(name: string, login: Login): Promise<NodeJS.ReadableStream> {
    const { repo, tag } = partsOf(name);
    return this.#ask(this.#docker.getImage(repo).push({ tag, authconfig: login }));
  }

  /** Undefined when the registry lacks it, or will not say. */
  async digestInRegistry(name: string, login: Login): Promise<string | undefined> {
    const asked = this.#docker.getImage(name).distribution({ authconfig: login });
    return (await this.#askUnless([400, 401, 403, 404, 500], asked))?.Descriptor.digest;
  }

  async tagImage(image: string, name: string): Promise<void> {
    await this.#ask(this.#docker.getImage(image).tag(partsOf(name)));
  }

  /** An image that a container uses stays. */
  async removeImage(tag: string): Promise<void> {
    await this.#askUnless([404, 409], this.#docker.getImage(tag).remove());
  }

  listNetworks(labels: Labels = {}): Promise<NetworkFacts[]> {
    return this.#ask(this.#docker.listNetworks({ filters: labelFilter(labels) }));
  }

  inspectNetwork(name: string): Promise<NetworkFacts> {
    return this.#ask(this.#docker.getNetwork(name).inspect());
  }

  async createNetwork(spec: NetworkSpec): Promise<void> {
    await this.#ask(this.#docker.createNetwork(spec));
  }

  async removeNetwork(id: string): Promise<void> {
    await this.#askUnless([404], this.#docker.getNetwork(id).remove());
  }

  async inspectVolume(name: string): Promise<VolumeFacts | undefined> {
    const volume = await this.#askUnless([404], this.#docker.getVolume(name).inspect());
    return volume && { driver: volume.Driver, options: volume.Options ?? {}, labels: volume.Labels ?? {} };
  }

  listContainers(labels: Labels): Promise<Docker.ContainerInfo[]> {
    return this.#ask(this.#docker.listContainers({ all: true, filters: labelFilter(labels) }));
  }

  async createContainer({ name, ...body }: ContainerSpec): Promise<string> {
    // Otherwise the library copies the whole specification into the URL.
    const options = { _query: { name }, _body: body } as Docker.ContainerCreateOptions;
    return (await this.#ask(this.#docker.createContainer(options))).id;
  }

  async startContainer(id: string): Promise<void> {
    await this.#ask(this.#docker.getContainer(id).start());
  }

  async pauseContainer(id: string): Promise<void> {
    await this.#ask(this.#docker.getContainer(id).pause());
  }

  async resumeContainer(id: string): Promise<void> {
    await this.#ask(this.#docker.getContainer(id).unpause());
  }

  /** To a container's stdin and its framed output. The library would send its own options ahead of stdin. */
  attach(id: string): Promise<Socket> {
    const path = `/containers/${id}/attach?stream=1&stdin=1&stdout=1&stderr=1`;
    const headers = { Connection: 'Upgrade', Upgrade: 'tcp', 'Content-Length': 0 };
    const attached = new Promise<Socket>((resolve, reject) => {
      request({ socketPath: this.#socket, method: 'POST', path, headers, agent: false })
        .once('upgrade', (_response, socket, head) => {
          if (head.length > 0) socket.unshift(head);
          resolve(socket.on('error', () => {}));
        })
        .once('response', (response) => {
          const { statusCode } = response;
          text(response).then((said) => reject(Object.assign(new Error(said), { statusCode })), reject);
        })
        .on('error', reject)
        .end();
    });
    return this.#ask(attached);
  }

  inspectContainer(name: string): Promise<Docker.ContainerInspectInfo | undefined> {
    return this.#askUnless([404], this.#docker.getContainer(name).inspect());
  }

  async removeContainer(id: string): Promise<void> {
    const remove = () => this.#askUnless([404], this.#docker.getContainer(id).remove({ force: true, v: true }));
    try {
      await remove();
    } catch (error) {
      // The engine finishes a removal even when the process that asked for it has died. But it gives up on a container
      // that is slow to die, as a paused one under gVisor can be.
      const isUnderWay = error instanceof EngineError && /already in progress|could not kill/.test(error.message);
      const isGone = () =>
        remove().then(
          () => true,
          () => false,
        );
      if (!isUnderWay || !(await waitUntil(isGone, REMOVAL_MS))) throw error;
    }
  }

  /** As the engine sees them, not as the container claims. Undefined when it is not running. */
  async countProcesses(container: string): Promise<number | undefined> {
    const top = this.#docker.getContainer(container).top({ ps_args: '-o pid' });
    return (await this.#askUnless<{ Processes: unknown[] }>([404, 409], top))?.Processes.length;
  }

  /** Framed, like the output of an exec. */
  async logs(container: string): Promise<Buffer> {
    const logs = this.#docker.getContainer(container).logs({ stdout: true, stderr: true, tail: 20 });
    return (await this.#askUnless([404], logs)) ?? Buffer.alloc(0);
  }

  async startExec(container: string, options: Docker.ExecCreateOptions): Promise<Socket> {
    const exec = await this.#ask(this.#docker.getContainer(container).exec(options));
    return (await this.#ask(exec.start({ hijack: true, stdin: true, Tty: false }))) as Socket;
  }

  #ask<T>(asked: Promise<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const deadline = setTimeout(() => reject(new Error('it is silent')), DEADLINE_MS).unref();
      asked.then(resolve, reject).finally(() => clearTimeout(deadline));
    }).catch((error) => Promise.reject(explain(error, this.#socket)));
  }

  #askUnless<T>(harmless: number[], asked: Promise<T>): Promise<T | undefined> {
    return this.#ask(asked).catch((error) => {
      if (error instanceof EngineError && harmless.includes(error.status)) return undefined;
      throw error;
    });
  }
}

function partsOf(name: string): { repo: string; tag: string } {
  const colon = name.lastIndexOf(':');
  return { repo: name.slice(0, colon), tag: name.slice(colon + 1) };
}

function labelFilter(labels: Labels): { label: string[] } {
  return { label: Object.entries(labels).map(([name, value]) => `${name}=${value}`) };
}

function explain(error: unknown, socket: string): LeaError {
  if (error instanceof Error && 'statusCode' in error && typeof error.statusCode === 'number') {
    return new EngineError(error.statusCode, error.message.replace(/^\(HTTP code \d+\) .*? - /, '').trim());
  }
  if (codeOf(error) === 'EACCES') {
    const fix = `Join the group that owns it (sudo usermod -aG docker $USER) and log in again.${OR_BUBBLEWRAP}`;
    return new LeaError(`You may not use the Docker engine at ${socket}.`, fix);
  }
  return new LeaError(
    `The Docker engine at ${socket} does not answer (${codeOf(error) ?? messageOf(error)}).`,
    `Start it: sudo systemctl start docker, or open Docker Desktop, Colima or OrbStack.${OR_BUBBLEWRAP}`,
  );
}

/** Podman's version, if that is what the engine is. */
export function podmanOf(engine: EngineVersion): string | undefined {
  const component = engine.Components?.find(({ Name }) => /podman/i.test(Name));
  return component && (component.Version ?? engine.Version ?? 'of an unknown version');
}

/** Whether this host's kernel and files are the engine's. Under WSL2, Docker Desktop shares only the kernel. */
export function isOnThisHost(version: EngineVersion, facts: EngineFacts): boolean {
  return version.KernelVersion === release() && facts.OperatingSystem !== 'Docker Desktop';
}
