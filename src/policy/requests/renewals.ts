import { isObject, type JsonObject, parseJson } from '../api/json.ts';
import { splitUrl } from '../url-paths.ts';
import { type Refusal, refuse } from '../verdict.ts';
import { type Headers, type Passage, withoutHeaders } from './request.ts';
import type { VendorName } from './vendors.ts';

// Several sandboxes may hold copies of one login, and a vendor takes each refresh token once.

/** A client's wish for a new access token. */
export interface Renewal {
  vendor: VendorName;
  /** The client's refresh token, which another sandbox may have spent. */
  token: string;
  clientId: string | undefined;
  isForm: boolean;
}

/** A vendor's latest answer about a login, with the refresh token that is now live, and when it came. */
export interface Renewed {
  at: number;
  answer: JsonObject & { refresh_token: string };
}

/** What a vendor has said, or what is said in its place. */
export interface VendorAnswer {
  status: number;
  headers: Headers;
  text: string;
}

const ABOUT_A_TOKEN = ['client_id', 'token_type_hint'];
/** These say who is calling. Another, such as `DPoP`, could bind the new tokens to one sandbox. */
const KEPT_HEADERS = /^(content-type|user-agent|originator|anthropic-(beta|version))$/;
const UNSTATED_LIFE_SECONDS = 600;
/** Agents renew some minutes early, and would come straight back with a token that has less. */
const MARGIN_SECONDS = 600;

/**
 * Says what a call to one of a vendor's login URLs does. Others will live with the answer to a renewal, so that is written
 * anew: a narrower scope, or a second token that the vendor would read in place of the first, does not leave.
 */
export function markLoginCall(passage: Passage, vendor: VendorName, path: string): Passage | Refusal {
  const text = String(passage.body);
  const [url, query] = splitUrl(passage.url);
  const fields = [...new URLSearchParams(query), ...fieldsOf(text)];
  const valuesOf = (isMeant: (name: string) => boolean) =>
    fields.flatMap(([name, value]) => (isMeant(name) ? String(value) : []));
  if (path.endsWith('/revoke')) return { ...passage, revoked: valuesOf((name) => !ABOUT_A_TOKEN.includes(name)) };
  if (!path.endsWith('/oauth/token')) return passage;
  const renewal = renewalIn(text, vendor);
  if (renewal)
    return { ...passage, url, headers: renewalHeaders(passage.headers), body: bodyOf(renewal, renewal.token), renewal };
  // The vendor might take it for a renewal, and spend the token of every copy.
  if (/refresh_?token/i.test(fields.join())) return refuse('bad-request', 'it is not a renewal that lea can read');
  return { ...passage, makesLogin: valuesOf((name) => name === 'grant_type').join() === 'authorization_code' };
}

export function renewalIn(body: string, vendor: VendorName): Renewal | undefined {
  const { grant_type: grant, refresh_token: token, client_id: client } = Object.fromEntries(fieldsOf(body));
  if (grant !== 'refresh_token' || typeof token !== 'string') return undefined;
  return {
    vendor,
    token,
    clientId: typeof client === 'string' ? client : undefined,
    isForm: !isObject(parseJson(body)),
  };
}

export function renewalHeaders(headers: Headers): Headers {
  return { ...withoutHeaders(headers, (name) => !KEPT_HEADERS.test(name)), accept: 'application/json' };
}

function fieldsOf(body: string): [string, unknown][] {
  const json = parseJson(body);
  return isObject(json) ? Object.entries(json) : [...new URLSearchParams(body)];
}

/** The request that spends `token`. */
export function bodyOf({ clientId, isForm }: Renewal, token: string): Buffer {
  const fields = { grant_type: 'refresh_token', refresh_token: token, ...(clientId && { client_id: clientId }) };
  return Buffer.from(isForm ? String(new URLSearchParams(fields)) : JSON.stringify(fields));
}

/** What to keep of a vendor's answer, if it is one of success. Where it names no new token, the one sent lives on. */
export function renewedBy(text: string, sent: string, at: number): Renewed | undefined {
  const answer = parseJson(text);
  if (!isObject(answer) || typeof answer.access_token !== 'string') return undefined;
  const { refresh_token: next } = answer;
  return { at, answer: { ...answer, refresh_token: typeof next === 'string' && next !== '' ? next : sent } };
}

/** The latest answer as it stands now, if it will do for a client that asked at `askedAt`. */
export function answerFrom(
  { at, answer }: Renewed,
  { token }: Renewal,
  { askedAt, now }: { askedAt: number; now: number },
): JsonObject | undefined {
  // It has had this answer, so the access token no longer serves it.
  if (token === answer.refresh_token && at < askedAt) return undefined;
  const age = Math.ceil((now - at) / 1000);
  const life = typeof answer.expires_in === 'number' ? answer.expires_in : UNSTATED_LIFE_SECONDS;
  if (now < at || life - age < Math.min(MARGIN_SECONDS, life / 2)) return undefined;
  const aged = Object.entries(answer).map(([name, value]) => [
    name,
    name.endsWith('expires_in') && typeof value === 'number' ? value - age : value,
  ]);
  return Object.fromEntries(aged);
}
