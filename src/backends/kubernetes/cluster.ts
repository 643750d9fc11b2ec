import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CoreV1Event, V1NetworkPolicy, V1PersistentVolumeClaim, V1Pod, V1Secret } from '@kubernetes/client-node';
import { codeOf, LeaError, messageOf } from '../../errors.ts';
import { isObject, parseJson } from '../../policy/api/json.ts';
import { plainText } from '../../policy/text.ts';
import type { Host } from '../backend.ts';
import type { ClusterAddress } from './address.ts';
import type { Transport } from './client.ts';
import { EXEC_PROTOCOL, ExecStream } from './exec-stream.ts';
import { type Login, logIn, unusable } from './login.ts';
import { CHECK_CONNECTION, quoted, Refused, refusalOf, Unreachable } from './refusals.ts';

export { Refused, Unreachable };

/** As JSON has them: a time is a string, and the client's `_from` is `from`. */
export interface Objects {
  Pod: V1Pod;
  PersistentVolumeClaim: V1PersistentVolumeClaim;
  Secret: V1Secret;
  Event: CoreV1Event;
  NetworkPolicy: V1NetworkPolicy;
}

export type Kind = keyof Objects;

/** All must match. */
type Selector = Record<string, string>;

const RESOURCES: Record<Kind, string> = {
  Pod: 'pods',
  PersistentVolumeClaim: 'persistentvolumeclaims',
  Secret: 'secrets',
  Event: 'events',
  NetworkPolicy: 'networkpolicies',
};

const REQUEST_MS = 20_000;
/** A watch is then opened anew, since one whose connection has died looks like one with nothing to tell. */
const WATCH_SECONDS = 30;
const MOST_RETRIES = 5;

/** An answer that is not a success, before it is put into words. */
class Answer {
  readonly status: number;
  readonly body: string;
  readonly retryAfter: number;

  constructor({ statusCode = 0, headers }: IncomingMessage, body: string) {
    this.status = statusCode;
    this.body = body;
    this.retryAfter = Math.min(Number(headers['retry-after']) || 1, 10);
  }

  /** Many pods at once can collide over their quota's count. */
  get isBusy(): boolean {
    return this.status === 429 || (this.status === 409 && this.body.includes('on resourcequotas'));
  }
}

/** One namespace of a cluster, as the user's kubeconfig reaches it. */
export class Cluster {
  readonly address: ClusterAddress;
  readonly #host: Host;
  #login: Promise<Login> | undefined;

  constructor(address: ClusterAddress, host: Host) {
    this.address = address;
    this.#host = host;
  }

  async list<K extends Kind>(kind: K, labels: Selector = {}, fields: Selector = {}): Promise<Objects[K][]> {
    return (await this.#list(kind, { labelSelector: spelt(labels), fieldSelector: spelt(fields) })).items;
  }

  read<K extends Kind>(kind: K, name: string): Promise<Objects[K] | undefined> {
    return unless([404], this.#json<Objects[K]>('GET', this.#path(kind, `/${name}`)));
  }

  create<T extends { kind?: string }>(object: T, { dryRun = false } = {}): Promise<T> {
    return this.#json('POST', this.#path(object.kind as Kind, '', dryRun ? { dryRun: 'All' } : {}), object);
  }

  /** With a `uid`, another object that has taken the name is left alone. */
  async delete(kind: Kind, name: string, uid?: string): Promise<void> {
    await unless([404, 409], this.#json('DELETE', this.#path(kind, `/${name}`), { preconditions: { uid } }));
  }

  /** `resource` is as in a Role: `pods`, `pods/exec`. */
  async mayI(verb: string, resource: string): Promise<boolean> {
    const [name, subresource] = resource.split('/');
    const group = name === RESOURCES.NetworkPolicy ? 'networking.k8s.io' : '';
    const resourceAttributes = { namespace: this.address.namespace, verb, group, resource: name, subresource };
    const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
    const { status } = await this.#json<{ status: { allowed: boolean } }>('POST', path, {
      spec: { resourceAttributes },
    });
    return status.allowed;
  }

  async version(): Promise<string> {
    return plainText(String((await this.#json<{ gitVersion: string }>('GET', '/version')).gitVersion));
  }

  /** The end of a container's output. It is empty if the container has not started, or has gone. */
  async log(pod: string, container: string): Promise<string> {
    const query = { container, tailLines: '50', limitBytes: '65536' };
    return (await unless([400, 404], this.#text('GET', this.#path('Pod', `/${pod}/log`, query)))) ?? '';
  }

  /** Shows `isDone` the objects as they are, and again at every change, until it is content or throws. */
  async watch<K extends Kind>(
    kind: K,
    labels: Selector,
    isDone: (objects: Objects[K][]) => boolean,
    signal: AbortSignal,
  ): Promise<void> {
    const labelSelector = spelt(labels);
    for (; !signal.aborted; await sleep(200)) {
      const { items, metadata } = await this.#list(kind, { labelSelector });
      if (isDone(items)) return;
      const objects = new Map(items.map((object) => [object.metadata?.uid, object]));
      for await (const line of this.#changes(
        kind,
        { labelSelector, resourceVersion: metadata.resourceVersion },
        signal,
      )) {
        const { type, object } = Object(parseJson(line));
        if (type === 'DELETED') objects.delete(object.metadata.uid);
        else if (type === 'ADDED' || type === 'MODIFIED') objects.set(object.metadata.uid, object);
        else break;
        if (isDone([...objects.values()])) return;
      }
    }
    throw signal.reason;
  }

  exec(pod: string, container: string, command: string[]): Promise<ExecStream> {
    const query = new URLSearchParams({ container, stdin: 'true', stdout: 'true', stderr: 'true' });
    for (const word of command) query.append('command', word);
    return this.#call(
      (transport) =>
        new Promise((resolve, reject) => {
          const socket = transport.upgrade(this.#path('Pod', `/${pod}/exec`, query), EXEC_PROTOCOL);
          const fail = (reason: unknown) => {
            reject(reason);
            socket.terminate();
          };
          const timer = setTimeout(fail, REQUEST_MS, this.#silence());
          socket.on('error', reject).once('close', () => clearTimeout(timer));
          socket.once('unexpected-response', (request, response) => {
            // Or the next request would take the connection that is about to be ended.
            request.shouldKeepAlive = false;
            text(response).then((body) => fail(new Answer(response, body)), fail);
          });
          socket.once('open', () => {
            clearTimeout(timer);
            resolve(new ExecStream(socket, pod));
          });
        }),
    );
  }

  #path(kind: Kind, rest: string, query: Record<string, string> | URLSearchParams = {}): string {
    const api = kind === 'NetworkPolicy' ? 'apis/networking.k8s.io/v1' : 'api/v1';
    return `/${api}/namespaces/${this.address.namespace}/${RESOURCES[kind]}${rest}?${new URLSearchParams(query)}`;
  }

  #list<K extends Kind>(kind: K, query: Record<string, string>) {
    return this.#json<{ items: Objects[K][]; metadata: { resourceVersion: string } }>(
      'GET',
      this.#path(kind, '', query),
    );
  }

  /** Ends without a word if the connection does. The list that follows says whether the cluster has gone. */
  async *#changes(kind: Kind, query: Record<string, string>, signal: AbortSignal): AsyncGenerator<string> {
    const path = this.#path(kind, '', { ...query, watch: 'true', timeoutSeconds: String(WATCH_SECONDS) });
    const ending = new AbortController();
    const end = () => ending.abort();
    const timer = setTimeout(end, (WATCH_SECONDS + 5) * 1000);
    signal.addEventListener('abort', end);
    try {
      if (signal.aborted) return;
      const input = await this.#call((transport) => send(transport, 'GET', path, undefined, ending.signal));
      let rest = '';
      for await (const chunk of input.setEncoding('utf8')) {
        const lines = (rest + chunk).split('\n');
        rest = lines.pop() ?? '';
        yield* lines;
      }
    } catch (error) {
      if (error instanceof Refused) throw error;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      end();
    }
  }

  async #json<T>(method: string, path: string, body?: object): Promise<T> {
    const value = parseJson(await this.#text(method, path, body));
    if (isObject(value)) return value as T;
    throw new Unreachable(`What answers for ${this.#name} is not Kubernetes.`, CHECK_CONNECTION);
  }

  #text(method: string, path: string, body?: object): Promise<string> {
    return this.#call(async (transport) => {
      const signal = AbortSignal.timeout(REQUEST_MS);
      try {
        return await text(await send(transport, method, path, body, signal));
      } catch (error) {
        throw signal.aborted ? this.#silence() : error;
      }
    });
  }

  /** Tries again when the server is busy, and once with new credentials. */
  async #call<T>(attempt: (transport: Transport) => Promise<T>): Promise<T> {
    for (let retries = 0, isRenewed = false; ; ) {
      this.#login ??= logIn(this.address, this.#host);
      const login = this.#login;
      // Calls that fail side by side ask the plugin once.
      const forget = () => {
        if (this.#login === login) this.#login = undefined;
      };
      try {
        const { transport, expires = Number.POSITIVE_INFINITY } = await login;
        if (isRenewed || expires > Date.now()) return await attempt(transport);
      } catch (error) {
        if (!(error instanceof Answer)) {
          // The kubeconfig may have been mended, or the cluster moved, by the next call.
          forget();
          throw this.#explain(error);
        }
        if (error.isBusy && retries++ < MOST_RETRIES) {
          await sleep(error.retryAfter * 1000 * (1 + Math.random() / 2));
          continue;
        }
        if (error.status !== 401 || isRenewed) throw refusalOf(error.status, error.body, this.address);
      }
      forget();
      isRenewed = true;
    }
  }

  #explain(error: unknown): LeaError {
    if (error instanceof LeaError) return error;
    if (/CERT|SIGNATURE|^ERR_(OSSL|INVALID)|^ENOENT$/.test(codeOf(error) ?? '')) return unusable(this.address, error);
    const said = quoted(messageOf(error) || (codeOf(error) ?? ''));
    return new Unreachable(`lea cannot reach ${this.#name}: ${said}.`, CHECK_CONNECTION);
  }

  #silence(): Unreachable {
    return new Unreachable(`lea had no answer from ${this.#name} in ${REQUEST_MS / 1000} seconds.`, CHECK_CONNECTION);
  }

  get #name(): string {
    return `the cluster "${plainText(this.address.context)}"`;
  }
}

function spelt(selector: Selector): string {
  return Object.entries(selector)
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}

/** Throws the `Answer` unless it is a success. */
async function send(
  transport: Transport,
  method: string,
  path: string,
  body: object | undefined,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const request = transport.request(method, path, signal);
    let isAnswered = false;
    request.on('response', (answer) => {
      isAnswered = true;
      resolve(answer);
    });
    request.on('error', (error) => {
      // The server may close an idle connection just as it is used again.
      const isStale = !isAnswered && request.reusedSocket && codeOf(error) === 'ECONNRESET';
      if (isStale && method !== 'POST') resolve(send(transport, method, path, body, signal));
      else reject(error);
    });
    // A request that still waits for a proxy's tunnel does not heed its signal.
    signal.addEventListener('abort', () => reject(signal.reason));
    const bytes = Buffer.from(body ? JSON.stringify(body) : '');
    if (body) request.setHeader('Content-Length', bytes.length);
    request.end(bytes);
  });
  if (Math.floor((response.statusCode ?? 0) / 100) === 2) return response;
  throw new Answer(response, await text(response));
}

/** Undefined if the server answers with one of `statuses`. */
export function unless<T>(statuses: number[], call: Promise<T>): Promise<T | undefined> {
  return call.catch((error) => {
    if (error instanceof Refused && statuses.includes(error.status)) return undefined;
    throw error;
  });
}
