import { createHash } from 'node:crypto';
import { commandToOpen } from '../egress.ts';
import { type Environment, looksSecret } from '../environment.ts';
import { PLACEHOLDER_KEY } from '../inside.ts';
import { splitUrl } from '../url-paths.ts';
import { type Refusal, refuse } from '../verdict.ts';
import type { Facts, Headers, Request, RequestRules } from './request.ts';

// The credentials in a request, and whose they are. They are known by their names, and the best-known ones by their looks.

export interface Credential {
  /** In words that can be logged. */
  where: string;
  /** The whole of it, and the part that is the secret. It is the user's own if any of them is. */
  spellings: string[];
  header?: string;
}

const HEADER =
  /^(?!(sec-websocket|idempotency)-key$)(.*[-_])?(auth|authorization|cookie|credentials?|jwt|(api)?key|otp|password|secret|signature|\w*token)$/;
const PARAMETER =
  /^(?!.*(page|next|continuation)token$)(.*(token|apikey|accesskey(id)?|secret|password|signature|credential|jwt|authorization)|key|sig|auth)$/;
const WELL_KNOWN =
  /\b(gh[pousr]_|github_pat_|gl[a-z]{2,4}-|sk-|npm_|pypi-|hf_|dckr_pat_)[\w-]{0,100}[A-Za-z0-9]{20}[\w-]*/;
/** Headers by which some servers let a client change the method, the host or the path. */
const REDIRECTING = /^(forwarded|x-forwarded-.*|x-host|x-(http-)?method(-override)?|x-(original|rewrite)-.*)$/;
const LONGEST_NAME = 128;
const MOST_CREDENTIALS = 128;
const SHORTEST_TOKEN = 20;

export function fingerprint(text: string): string {
  return createHash('sha256').update(text).digest('base64url');
}

export function isCredentialHeader(name: string): boolean {
  return HEADER.test(name.slice(-LONGEST_NAME));
}

export function isRedirecting(name: string): boolean {
  return REDIRECTING.test(name);
}

export function credentialsInHeaders(headers: Headers): Credential[] {
  return Object.entries(headers).flatMap(([header, values = []]) =>
    [values].flat().flatMap((value) => {
      const found = spellingsIn(header, value.trim());
      return found.map((spellings) => ({ where: `its ${header.slice(0, 40)} header`, spellings, header }));
    }),
  );
}

export function credentialsInQuery(url: string): Credential[] {
  // Some servers divide a query at `;` too.
  const parameters = new URLSearchParams(splitUrl(url)[1].replaceAll(';', '&'));
  return [...parameters].flatMap(([name, value]) => {
    const isNamed = PARAMETER.test(name.toLowerCase().replace(/[^a-z]/g, ''));
    const secret = isNamed ? value : WELL_KNOWN.exec(value)?.[0];
    return secret ? { where: 'its query', spellings: [secret] } : [];
  });
}

/** What stands in for a secret that lea adds, or for a variable that is not set. It opens nothing, so it is dropped. */
export function isPlaceholder({ spellings, header }: Credential): boolean {
  return (
    header !== 'cookie' &&
    spellings.some((text) => text === PLACEHOLDER_KEY || /^(\$\{\w+\}|undefined|bearer|token)$/i.test(text))
  );
}

/** Gives the secrets in its headers that the user passed in or the service handed out, and the credentials that are neither. */
export function sortCredentials(
  credentials: Credential[],
  request: Request,
  { admitted }: RequestRules,
  { handouts }: Facts,
) {
  const isHandedOut = handouts.secretsFor(request);
  const isOwn = (secret: string) => Object.hasOwn(admitted, fingerprint(secret)) || isHandedOut(secret);
  const own: string[] = [];
  const foreign: Credential[] = [];
  for (const [at, credential] of credentials.entries()) {
    const secret = at < MOST_CREDENTIALS ? credential.spellings.find(isOwn) : undefined;
    if (secret === undefined) foreign.push(credential);
    else if (credential.header) own.push(secret);
  }
  return { own, foreign };
}

export function refuseCredential({ target }: Pick<Request, 'target'>, { where }: Credential): Refusal {
  const reason = `the credential in ${where} is not one that lea adds, or that you passed in with --env NAME`;
  return refuse('credential', reason, commandToOpen(target));
}

/** The fingerprints of what could be a secret in the variables that the user has passed in, each with its name. */
export function fingerprintsOf(variables: Environment): Record<string, string> {
  const entries = Object.entries(variables).flatMap(([name, value]) => {
    const logins = [...value.matchAll(/:\/\/([^/@\s]+)@/g)].map(([, login = '']) => decode(login));
    // A stranger could choose a common word as a password, so a short one counts only with its user's name.
    const long = [value.trim(), ...logins.map((login) => login.replace(/^[^:]*:/, ''))].filter(
      ({ length }) => length >= SHORTEST_TOKEN,
    );
    return [...(looksSecret(name) ? [value.trim()] : []), ...long, ...logins.filter((login) => login.includes(':'))]
      .filter(Boolean)
      .map((secret) => [fingerprint(secret), name]);
  });
  return Object.fromEntries(entries);
}

export function decode(text: string): string {
  return text.replace(/(%[0-9a-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll('%', ''), 'hex').toString());
}

/** A list of spellings for each credential in a header. */
function spellingsIn(header: string, value: string): string[][] {
  if (header === 'cookie')
    return value.split(/;\s*/).flatMap((pair) => (pair ? [[pair, pair.replace(/^.*?=/, '')]] : []));
  if (!isCredentialHeader(header)) return [WELL_KNOWN.exec(value)?.[0] ?? []].flat().map((secret) => [secret]);
  const [, scheme = '', rest = value] = /^(\S+) +(\S+)$/.exec(value) ?? [];
  if (scheme.toLowerCase() !== 'basic') return value ? [[value, rest]] : [];
  const [, user = '', password = ''] = /^([^:]*):?(.*)$/s.exec(Buffer.from(rest, 'base64').toString()) ?? [];
  // GitHub takes a token in either place, so the user's own in one place must not carry a stranger's in the other.
  if (WELL_KNOWN.test(user) && !['', 'x-oauth-basic'].includes(password)) return [[value, rest]];
  return [[value, rest, `${user}:${password}`, ['', 'x-oauth-basic'].includes(password) ? user : password]];
}
