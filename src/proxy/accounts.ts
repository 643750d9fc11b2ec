import { decideEgress } from '../policy/egress.ts';
import { fingerprint } from '../policy/requests/credentials.ts';
import type { Facts } from '../policy/requests/request.ts';
import { accountOf, loginApiOf, type VendorName } from '../policy/requests/vendors.ts';
import { noteSeenAccount } from '../protocol/accounts.ts';
import type { ProxyContext } from './context.ts';
import type { Endpoints } from './endpoints.ts';
import { Recent } from './recent.ts';

type Identity = NonNullable<Facts['account']>;

const MOST_TOKENS = 64;

/** Finds out whose a login is, by asking its vendor. It keeps a token's fingerprint, and never the token. */
export class Accounts {
  readonly #context: ProxyContext;
  readonly #endpoints: Endpoints;
  readonly #known = new Recent<Promise<Identity>>(MOST_TOKENS);

  constructor(context: ProxyContext, endpoints: Endpoints) {
    this.#context = context;
    this.#endpoints = endpoints;
  }

  async identify(vendor: VendorName, token: string): Promise<Identity> {
    const key = fingerprint(`${vendor} ${token}`);
    const identity = await this.#known.obtain(key, () => this.#ask(vendor, token));
    if (typeof identity === 'string') this.#known.forget(key);
    return identity;
  }

  async #ask(vendor: VendorName, token: string): Promise<Identity> {
    const { host, identity: url } = loginApiOf(vendor);
    const target = { host, port: 443 };
    const grant = decideEgress(target, this.#context.policy().egress);
    if (!grant.allowed) return 'unknown';
    const endpoint = { target, secure: true, reach: grant.reach };
    const answer = await this.#endpoints.ask({
      endpoint,
      method: 'GET',
      url,
      headers: { authorization: `Bearer ${token}` },
    });
    if (answer?.status === 401 || (answer?.status === 403 && answer.value !== undefined)) return 'invalid';
    const account = answer?.status === 200 ? accountOf(vendor, token, answer.value) : undefined;
    try {
      if (account) noteSeenAccount(this.#context.files.log, account);
    } catch {
      // The disk is full. An account that has been confirmed works all the same.
    }
    return account ?? 'unknown';
  }
}
