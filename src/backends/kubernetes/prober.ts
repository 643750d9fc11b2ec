import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import * as z from 'zod';
import { LeaError, messageOf } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { plainLine } from '../../policy/text.ts';
import { BUSY_NODE_MS, joinCommand, POD } from '../../protocol/pods.ts';
import type { ProbeAnswer, ProbeRequest, Target, Whereabouts } from '../../protocol/probe.ts';
import { within } from '../../system/waiting.ts';
import type { Cluster } from './cluster.ts';
import type { RunningPod } from './pods.ts';
import { Unreachable } from './refusals.ts';

const addresses = z.array(z.union([z.ipv4(), z.ipv6()])).max(16);
const whereabouts = z.object({ addresses, port: z.int(), resolvers: addresses, apiServers: addresses });

type Entered = Whereabouts & { prober: Prober };

/** The probers of one proof, so that each can start as soon as its pod runs. */
export class Probers {
  readonly #cluster: Cluster;
  readonly #opened: Promise<Prober>[] = [];
  readonly #entered = new Map<string, Promise<Entered>>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** A pod is entered once, unless that fails. */
  enter(pod: RunningPod, options: string[] = []): Promise<Entered> {
    const entering = this.#entered.get(pod.name) ?? this.#enter(pod, options);
    this.#entered.set(pod.name, entering);
    entering.catch(() => this.#entered.delete(pod.name));
    return entering;
  }

  close(): void {
    for (const opening of this.#opened.splice(0)) opening.then((prober) => prober.close()).catch(() => {});
  }

  async #enter({ name, container, address }: RunningPod, options: string[]): Promise<Entered> {
    const command =
      container === 'sidecar' ? joinCommand(POD.proberSocket) : [INSIDE.node, POD.sidecar, 'probe', ...options];
    const opening = this.#cluster.exec(name, container, command).then((duplex) => new Prober(name, duplex));
    this.#opened.push(opening);
    const prober = await opening;
    const told = await prober.whereabouts();
    return { prober, ...told, addresses: [...new Set([address, ...told.addresses])] };
  }
}

/** The host's end of `sidecar probe` in one pod. One question at a time. */
export class Prober {
  readonly #pod: string;
  readonly #stream: Duplex;
  readonly #lines: AsyncIterator<string>;
  #failure: unknown = 'its stream ended';

  constructor(pod: string, stream: Duplex) {
    this.#pod = pod;
    this.#stream = stream;
    const lines = createInterface({ input: stream });
    this.#lines = lines[Symbol.asyncIterator]();
    stream.on('error', (error) => {
      this.#failure = error;
    });
    lines.on('error', () => {});
    stream.on('close', () => lines.close());
  }

  /** Comes first, and once. */
  whereabouts(): Promise<Whereabouts> {
    return this.#read(whereabouts);
  }

  knock(targets: Target[], waitMs: number): Promise<ProbeAnswer> {
    this.#stream.write(`${JSON.stringify({ targets, waitMs } satisfies ProbeRequest)}\n`);
    return this.#read(z.array(z.number().nullable()).length(targets.length));
  }

  /** A runtime may leave a process running whose stream has merely gone, so it is told. */
  close(): void {
    this.#stream.end('\n', () => this.#stream.destroy());
  }

  async #read<T>(schema: z.ZodType<T>): Promise<T> {
    try {
      const line = await within(BUSY_NODE_MS, this.#lines.next());
      if (!line) throw new Error(`it gave no answer in ${BUSY_NODE_MS / 1000} seconds`);
      if (line.done) throw this.#failure;
      const said = JSON.parse(line.value);
      if (typeof said?.failure === 'string') throw new Error(said.failure);
      const answer = schema.safeParse(said);
      if (!answer.success) throw new Error('its answer is not of this version of lea');
      return answer.data;
    } catch (error) {
      if (error instanceof Unreachable) throw error;
      throw new LeaError(
        `The sandbox's walls could not be tried from the pod ${this.#pod}: ${plainLine(messageOf(error)).replace(/\.$/, '')}.`,
        'Try again. If that fails too, run: lea build --backend kubernetes',
      );
    }
  }
}
