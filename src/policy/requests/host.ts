import { matchCall } from '../api/shapes.ts';
import { commandToOpen, decideEgress, entryFor, type Grant, rulesFor } from '../egress.ts';
import { ANY_METHOD, formatRule, isRead, METHODS } from '../request-rules.ts';
import { matchesPath, resolvePath, spellPath, splitUrl } from '../url-paths.ts';
import { type Refusal, refuse } from '../verdict.ts';
import {
  type Credential,
  credentialsInHeaders,
  credentialsInQuery,
  fingerprint,
  isCredentialHeader,
  isPlaceholder,
  isRedirecting,
} from './credentials.ts';
import { checkModelCall, refuseWebSocket } from './model-call.ts';
import { readingPostOf, tokenSourceOf } from './reads.ts';
import {
  type Decision,
  type Facts,
  type Passage,
  type Request,
  type RequestRules,
  TOO_LARGE,
  withoutHeaders,
} from './request.ts';
import { isSameAccount, type VendorApi, vendorApiAt } from './vendors.ts';

// Requests that go where the client says, with nothing added.

/** What a read may carry. */
export const READ_LIMITS = { urlBytes: 4096, headerBytes: 4096 };
const LONGEST_RULE_PATH = 200;

export function decideHost(request: Request, rules: RequestRules, facts: Facts): Decision {
  const { target, secure, method, url, headers } = request;
  const standing = facts.handouts.standingOf(request);
  const listed = decideEgress(target, rules.egress);
  const isOpened = standing === 'opening' && (listed.allowed || listed.code === 'not-listed');
  const grant = listed.allowed || !isOpened ? listed : HANDED_OUT;
  if (!grant.allowed) return grant;
  if (!grant.plain) return refuse('protocol', 'only SSH may go there');

  const credentials = credentialsInHeaders(headers);
  const dropped = credentials.filter(isPlaceholder).map(({ header }) => header);
  const endpoint = { target, secure, reach: grant.reach };
  const passage: Passage = { allowed: true, rule: grant.rule, endpoint, method, url, headers };
  if (grant.access === 'open') {
    // Its redirects may lead to a host that is not open.
    return { ...passage, headers: withoutHeaders(headers, (name) => dropped.includes(name)), source: {} };
  }
  passage.headers = withoutHeaders(headers, (name) => dropped.includes(name) || isRedirecting(name));

  const api = secure && grant.isPreset ? vendorApiAt(target.host) : undefined;
  const ruled = byRule(request, rules, passage);
  if (api?.takesKeys && Object.hasOwn(rules.secrets, api.vendor) && !ruled) return refuseForwarded(request, api);

  const brought = [...credentials, ...(standing ? [] : credentialsInQuery(url))].filter((one) => !isPlaceholder(one));
  const foreign = brought.filter((credential) => !isOwn(credential, request, rules, facts));
  const objection = foreign.length > 0 && checkLogin(foreign, api, passage, rules, facts);
  if (objection) return objection;
  if (ruled) return { ...ruled, source: {} };

  if (api && brought.some(({ header }) => header !== 'cookie'))
    return decideVendorCall(request, api, passage, rules, facts);
  if (isOpened && !isRead(method) && !request.isWebSocket) return passage;
  if (grant.access === 'rules' && !isOpened) return refuseWrite(request, 'no rule in egress.rules names it');
  return decideRead(request, passage, facts, { isPreset: grant.isPreset ?? false, isSigned: standing !== undefined });
}

const HANDED_OUT: { allowed: true; rule: string } & Grant = {
  allowed: true,
  rule: 'a URL from GitHub',
  reach: 'public',
  tunnel: ['tls'],
  plain: true,
  access: 'rules',
};

/** The passage that a rule of the user's gives. The path that was judged is the one that is sent. */
export function byRule(request: Request, { egress }: RequestRules, passage: Passage): Passage | undefined {
  const [written] = splitUrl(request.url);
  const path = resolvePath(written);
  if (path === undefined) return undefined;
  const rule = rulesFor(request.target, egress).find(
    (each) =>
      (each.method === request.method || (each.method === ANY_METHOD && METHODS.includes(request.method))) &&
      matchesPath(each.path ?? '', spellPath(path)),
  );
  return rule && { ...passage, rule: formatRule(rule), url: path + request.url.slice(written.length) };
}

/** Passes a download, or a POST that is a read. */
export function decideRead(
  request: Request,
  passage: Passage,
  facts: Facts,
  { isPreset = false, isSigned = false } = {},
): Decision {
  const { method, url } = request;
  const [written] = splitUrl(url);
  const path = spellPath(written);
  const isPlain = resolvePath(written) === written;
  const post = method === 'POST' && isPlain ? readingPostOf(request, path, isPreset, facts.handouts) : undefined;
  if (request.isWebSocket) return { ...refuseWrite(request, 'a read-only host takes no WebSocket'), status: 426 };
  if (!post && !isRead(method)) return refuseWrite(request, 'the host is read-only');
  if (!isSigned && url.length > READ_LIMITS.urlBytes)
    return refuseWrite(request, `the URL of a read is at most ${READ_LIMITS.urlBytes} bytes`);
  if (bytesOf(request) > READ_LIMITS.headerBytes)
    return refuseWrite(request, `the headers of a read are at most ${READ_LIMITS.headerBytes} bytes`);

  const body = request.hasBody ? facts.body : Buffer.alloc(0);
  if (!body) return { needs: 'body', most: post?.mostBytes ?? 0 };
  if (!post) {
    if (body === TOO_LARGE || body.length > 0) return refuseWrite(request, 'a read has no body');
    return { ...passage, body, source: (isPlain && tokenSourceOf(request, path, facts.handouts)) || {} };
  }
  const checked = body === TOO_LARGE ? undefined : post.check(body);
  if (!checked) return refuseWrite(request, `its body is not that of ${post.name}, of at most ${post.mostBytes} bytes`);
  return { ...passage, body: checked, source: post.source ?? {} };
}

export function isOwn({ spellings }: Credential, request: Request, rules: RequestRules, facts: Facts): boolean {
  return spellings.some(
    (secret) => Object.hasOwn(rules.admitted, fingerprint(secret)) || facts.handouts.hasSecret(request, secret),
  );
}

export function refuseCredential({ target }: Pick<Request, 'target'>, { where }: Credential): Refusal {
  const reason = `the credential in ${where} is not one that lea adds, or that you passed in by name`;
  return refuse('credential', reason, commandToOpen(target));
}

/** Of the credentials that are not known to be the user's, only the token of a confirmed account passes. */
function checkLogin(
  foreign: Credential[],
  api: VendorApi | undefined,
  { endpoint, method, url }: Passage,
  rules: RequestRules,
  { account }: Facts,
): Decision | undefined {
  const isToken = ({ header, spellings }: Credential) =>
    header === 'authorization' &&
    spellings[0] === `Bearer ${spellings[1]}` &&
    api?.login?.token.test(spellings[1] ?? '');
  const stray = foreign.find((credential) => !isToken(credential));
  if (stray || !api?.login) return refuseCredential(endpoint, stray ?? (foreign[0] as Credential));
  if (!account) return { needs: 'account', vendor: api.vendor, token: foreign[0]?.spellings[1] ?? '' };
  // An agent renews its login when it gets a 401, and tries again after a 503.
  if (account === 'invalid') return { ...refuse('credential', 'its vendor does not accept its token'), status: 401 };
  if (account === 'unknown') return { ...refuse('account', 'its vendor did not say whose login it is'), status: 503 };
  if (rules.accounts.some((confirmed) => isSameAccount(confirmed, account))) return undefined;
  if (isRead(method) && api.login.identity.includes(url)) return undefined;
  return refuse('account', 'it has a login whose account you have not confirmed', 'lea logins confirm');
}

/** With the user's own credential, a vendor's API takes inference, and reads of the account. */
function decideVendorCall(
  request: Request,
  api: VendorApi,
  passage: Passage,
  rules: RequestRules,
  facts: Facts,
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
  if (isKnown) return decideRead(request, { ...passage, rule: 'login' }, facts, { isPreset: true });
  return refuseWrite(request, 'a login reaches only inference and its own account');
}

function refuseForwarded({ target }: Request, { vendor }: VendorApi): Refusal {
  const reason = `lea adds your ${vendor} key, so this API is reached only at the base URL that lea sets`;
  return refuse('forwarded', reason, commandToOpen(target));
}

/** Names the rule that allows just this request, if one can. */
function refuseWrite({ target, method, url }: Request, reason: string): Refusal {
  const path = spellPath(resolvePath(splitUrl(url)[0]) ?? '');
  const hasRule = path !== '' && path.length <= LONGEST_RULE_PATH && METHODS.includes(method);
  const rule = `lea egress allow ${entryFor(target)} --method ${method} --path ${path}`;
  return refuse('read-only', reason, hasRule ? rule : commandToOpen(target));
}

/** Credentials are left out, since they have been checked. */
function bytesOf({ headers }: Request): number {
  const sizes = Object.entries(headers).map(([name, value]) =>
    isCredentialHeader(name) ? 0 : `${name}${value}`.length,
  );
  return sizes.reduce((sum, size) => sum + size, 0);
}
