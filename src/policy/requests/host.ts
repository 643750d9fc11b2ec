import { decideEgress, type Grant } from '../egress.ts';
import { PLACEHOLDER_KEY } from '../inside.ts';
import { isRead } from '../request-rules.ts';
import { refuse } from '../verdict.ts';
import {
  credentialsInHeaders,
  credentialsInQuery,
  isPlaceholder,
  isRedirecting,
  refuseCredential,
  sortCredentials,
} from './credentials.ts';
import { withoutFetching } from './fetchers.ts';
import { checkLogin, decideVendorCall, loginTokenOf, refuseForwarded } from './logins.ts';
import { byRule, decideRead, refuseWrite } from './read-only.ts';
import {
  type Decision,
  type Facts,
  isPassage,
  type Passage,
  type Request,
  type RequestRules,
  withoutHeaders,
} from './request.ts';
import { vendorApiAt } from './vendors.ts';

const HANDED_OUT: { allowed: true; rule: string } & Grant = {
  allowed: true,
  rule: 'a URL from GitHub',
  reach: 'public',
  tunnel: ['tls'],
  plain: true,
  access: 'rules',
};

/** A request that goes where the client says, with nothing added. */
export function decideHost(request: Request, rules: RequestRules, facts: Facts): Decision {
  const { target, secure, method, url, headers } = request;
  const standing = facts.handouts.standingOf(request);
  const listed = decideEgress(target, rules.egress);
  const isOpened = standing === 'opening' && (listed.allowed || listed.code === 'not-listed');
  const grant = listed.allowed || !isOpened ? listed : HANDED_OUT;
  if (!grant.allowed) return grant;
  if (!grant.plain) return refuse('protocol', 'only SSH may go there');

  const endpoint = { target, secure, reach: grant.reach };
  const passage: Passage = { allowed: true, rule: grant.rule, endpoint, method, url, headers, source: {} };
  if (grant.access !== 'open') return decideGuarded(request, grant, passage, rules, facts);
  const isStandIn = (name: string) => name === 'authorization' && String(headers[name]).endsWith(` ${PLACEHOLDER_KEY}`);
  return { ...passage, headers: withoutHeaders(headers, isStandIn) };
}

/** First whose credentials it has, and then whether it is a read or has a rule. */
function decideGuarded(request: Request, grant: Grant, whole: Passage, rules: RequestRules, facts: Facts): Decision {
  const { target, secure, method, url, headers } = request;
  const standing = facts.handouts.standingOf(request);
  const inHeaders = credentialsInHeaders(headers);
  const dropped = new Set(inHeaders.filter(isPlaceholder).map(({ header }) => header));
  const passage = { ...whole, headers: withoutHeaders(headers, (name) => dropped.has(name) || isRedirecting(name)) };
  const api = secure && grant.isPreset ? vendorApiAt(target.host) : undefined;
  const ruled = byRule(request, rules, passage);
  if (api?.takesKeys && Object.hasOwn(rules.secrets, api.vendor) && !ruled) return refuseForwarded(request, api);

  const brought = [...inHeaders, ...(standing ? [] : credentialsInQuery(url))].filter((one) => !isPlaceholder(one));
  const { own, foreign } = sortCredentials(brought, request, rules, facts);
  const stray = foreign.find((credential) => loginTokenOf(credential, api) === undefined);
  if (stray) return refuseCredential(request, stray);
  const token = foreign[0] && loginTokenOf(foreign[0], api);
  const objection = api && token && checkLogin(token, request, api, rules, facts);
  if (objection) return objection;
  if (ruled) return ruled;

  const reading = { isPreset: grant.isPreset ?? false, isSigned: standing !== undefined, own: [...own, token ?? ''] };
  if (api && brought.some(({ header }) => header !== 'cookie'))
    return decideVendorCall(request, api, passage, rules, facts, reading);
  if (standing === 'opening' && !isRead(method)) return passage;
  if (grant.access === 'rules' && standing !== 'opening')
    return refuseWrite(request, 'no rule in egress.rules names it');
  const read = decideRead(request, passage, facts, reading);
  return isPassage(read) ? withoutFetching(read, rules.egress, facts) : read;
}
