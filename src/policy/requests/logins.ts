import { matchCall } from '../api/shapes.ts';
import { commandToOpen } from '../egress.ts';
import { isRead } from '../request-rules.ts';
import { matchesPath, resolvePath, splitUrl } from '../url-paths.ts';
import { type Refusal, refuse } from '../verdict.ts';
import type { Credential } from './credentials.ts';
import { checkModelCall, refuseWebSocket } from './model-call.ts';
import { decideRead, type Reading, refuseWrite } from './read-only.ts';
import type { Decision, Facts, Passage, Request, RequestRules } from './request.ts';
import { isSameAccount, type VendorApi } from './vendors.ts';

// Requests to a model vendor's API that do not come by lea's own route.

/** The token, if a credential has the form of a login at this API. */
export function loginTokenOf({ header, spellings: [whole, token = ''] }: Credential, api: VendorApi | undefined) {
  return header === 'authorization' && whole === `Bearer ${token}` && api?.login?.token.test(token) ? token : undefined;
}

/** What stands in the way of a login, unless the user has confirmed its account. */
export function checkLogin(
  token: string,
  { method, url }: Request,
  api: VendorApi,
  rules: RequestRules,
  { account }: Facts,
): Decision | undefined {
  if (!account) return { needs: 'account', vendor: api.vendor, token };
  // An agent renews its login when it gets a 401, and tries again after a 503.
  if (account === 'invalid') return { ...refuse('credential', 'its vendor does not accept its token'), status: 401 };
  if (account === 'unknown') return { ...refuse('account', 'its vendor did not say whose login it is'), status: 503 };
  if (rules.accounts.some((confirmed) => isSameAccount(confirmed, account))) return undefined;
  if (isRead(method) && api.login?.identity.includes(url)) return undefined;
  return refuse(
    'account',
    'it has a login whose account you have not confirmed, or have refused',
    'lea logins confirm',
  );
}

/** With the user's own credential, a vendor's API takes inference, and reads of the account. */
export function decideVendorCall(
  request: Request,
  api: VendorApi,
  passage: Passage,
  rules: RequestRules,
  facts: Facts,
  reading: Reading,
): Decision {
  const { method, url } = request;
  if (request.isWebSocket) return refuseWebSocket();
  const call = url.startsWith(api.base) ? matchCall(api.shapes, method, url.slice(api.base.length)) : undefined;
  if (call) {
    const checked = checkModelCall({ provider: api.vendor, method, call }, rules, facts);
    if (!('body' in checked)) return checked;
    const headers = { ...passage.headers, 'content-type': 'application/json' };
    return { ...passage, rule: 'login', url: api.base + call.url, headers, body: checked.body };
  }
  const [path] = splitUrl(url);
  const known = [...(api.login?.identity ?? []), ...(api.login?.reads ?? [])];
  const isKnown = isRead(method) && resolvePath(path) === path && known.some((pattern) => matchesPath(pattern, path));
  if (isKnown) return decideRead(request, { ...passage, rule: 'login' }, facts, reading);
  return refuseWrite(request, 'a login reaches only inference and its own account');
}

export function refuseForwarded({ target }: Request, { vendor }: VendorApi): Refusal {
  const reason = `lea adds your ${vendor} key, so this API is reached only at the base URL that lea sets`;
  return refuse('forwarded', reason, commandToOpen(target));
}
