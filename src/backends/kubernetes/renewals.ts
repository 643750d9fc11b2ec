import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { type RequestOptions, request } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { rootCertificates } from 'node:tls';
import { unzipSync } from 'node:zlib';
import { codeOf } from '../../errors.ts';
import { bodyOf, renewalHeaders, renewalIn, type VendorAnswer } from '../../policy/requests/renewals.ts';
import { renewingVendorOf } from '../../policy/requests/vendors.ts';
import { RENEWAL_ANSWER, RENEWAL_REQUEST, type RenewalRequest } from '../../protocol/host-renewal.ts';
import { renewalsDirectoryFor, type SharedFiles, sharedFiles } from '../../protocol/layout.ts';
import { readPolicy, upstreamProxyOf } from '../../protocol/policy.ts';
import { RENEWAL_MS, SharedLogin } from '../../protocol/shared-login.ts';
import { otherOwner } from '../../system/user.ts';
import { oneAtATime } from '../../system/waiting.ts';

type Network = Pick<RequestOptions, 'lookup' | 'port'>;

/** Renews, on this machine, the logins that the proxy of a sandbox on a cluster asks for. */
export class HostRenewals {
  readonly #files: SharedFiles;
  readonly #shared: string;
  readonly #network: Network;
  readonly #inTurn = oneAtATime();

  /** `directory` is the sandbox's. */
  constructor(directory: string, network: Network = {}) {
    this.#network = network;
    this.#files = sharedFiles(directory);
    this.#shared = renewalsDirectoryFor(directory);
  }

  /** Answers the request that has come, if any. Where a file fails, the proxy gives up waiting and its client tries again. */
  serve(): Promise<void> {
    const files = this.#files;
    return this.#inTurn(async () => {
      const asked = RENEWAL_REQUEST.read(files);
      if (!asked) return rmSync(files.renewalAnswer, { force: true });
      if (RENEWAL_ANSWER.read(files)?.id === asked.id) return;
      const answer = await this.#renew(asked).catch((error) =>
        failure(502, `lea could not reach ${asked.host} from your machine: ${codeOf(error) ?? 'the call failed'}.`),
      );
      RENEWAL_ANSWER.write(files, { ...answer, id: asked.id });
    }).catch(() => {});
  }

  /** The proxy has checked the request, but it is not trusted to. */
  async #renew({ host, path, headers, body }: RenewalRequest): Promise<VendorAnswer> {
    const vendor = /^[\w.]+$/.test(host) && renewingVendorOf({ target: { host, port: 443 }, secure: true }, path);
    const renewal = vendor && renewalIn(body, vendor);
    if (!renewal) return failure(400, 'lea refused a request that is not the renewal of a login.');
    const options = { ...(await this.#route()), host, path, method: 'POST', headers: renewalHeaders(headers) };
    const spend = (token: string, signal: AbortSignal) => post({ ...options, signal }, bodyOf(renewal, token));
    return new SharedLogin(this.#shared, renewal, otherOwner()).renew(spend, AbortSignal.timeout(RENEWAL_MS));
  }

  /** With the authorities and the company's proxy that the sandbox has. */
  async #route(): Promise<RequestOptions> {
    const policy = readPolicy(this.#files)?.policy;
    if (!policy) throw new Error('the sandbox has stopped');
    const ca = [...rootCertificates, ...policy.authorities, readFileSync(this.#files.roots, 'utf8')];
    const via = upstreamProxyOf(policy);
    const agent = via ? new (await import('https-proxy-agent')).HttpsProxyAgent(via, { ca }) : false;
    return { ...this.#network, ca, agent };
  }
}

async function post(options: RequestOptions, body: Buffer): Promise<VendorAnswer> {
  const outgoing = request(options).on('error', () => {});
  // A request that still waits for a proxy's tunnel does not heed its signal.
  const [reply] = (await once(outgoing.end(body), 'response', { signal: options.signal })) as [IncomingMessage];
  const { 'content-type': type, 'content-encoding': encoding = '', 'retry-after': after } = reply.headers;
  const bytes = await buffer(reply);
  // Unasked for, but an answer that went unread would take the only live token with it.
  const text = String(['gzip', 'deflate'].includes(encoding) ? unzipSync(bytes) : bytes);
  return { status: reply.statusCode ?? 502, headers: { 'content-type': type, 'retry-after': after }, text };
}

function failure(status: number, message: string): VendorAnswer {
  return { status, headers: { 'content-type': 'text/plain' }, text: `${message}\n` };
}
