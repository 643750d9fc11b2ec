import type { Shape } from '../api/shapes.ts';
import type { Grant } from '../egress.ts';
import type { GitHubPolicy } from '../github/access.ts';
import type { Push } from '../github/push.ts';
import type { Target } from '../hosts.ts';
import type { EgressPolicy } from '../rules.ts';
import type { Refusal } from '../verdict.ts';
import type { Handouts, Source } from './handouts.ts';
import type { Renewal } from './renewals.ts';
import type { Account, VendorName } from './vendors.ts';

export type Headers = NodeJS.Dict<string | string[]>;

/** The head of a request, however it came: as plain HTTP, or in TLS that the proxy has terminated. */
export interface Request {
  target: Target;
  secure: boolean;
  method: string;
  /** The path and the query, as sent. */
  url: string;
  /** Without those that speak of one connection. */
  headers: Headers;
  hasBody: boolean;
  isWebSocket: boolean;
}

/** An API that lea adds a secret for. */
export interface KeyedRoute {
  baseUrl: string;
  header: string;
  bearer?: false | undefined;
  /** None for a service. */
  shapes: Shape[];
  keyName: string;
  keyless: boolean;
  allowRemoteFetch: boolean;
  cloud?: CloudScope | undefined;
}

/** Where in a cloud the user's calls go. Only Vertex has projects. */
export interface CloudScope {
  region: string;
  project?: string | undefined;
  quotaProject?: string | undefined;
}

/** The parts of a proxy's policy that have a say. */
export interface RequestRules {
  egress: EgressPolicy;
  routes: Record<string, KeyedRoute>;
  secrets: Record<string, string>;
  tokensPerDay: number | null;
  github: GitHubPolicy;
  /** The names of the variables that the user has passed in, by the fingerprints of their values. */
  admitted: Record<string, string>;
  /** Those that the user has confirmed. */
  accounts: Pick<Account, 'vendor' | 'id'>[];
}

export const TOO_LARGE = 'too large';

/** What is known beside the head. A member that is absent has not been needed yet. */
export interface Facts {
  handouts: Handouts;
  /** Undefined if the count cannot be read. */
  spentToday(): number | undefined;
  now(): Date;
  body?: Buffer | typeof TOO_LARGE;
  push?: Push | Refusal;
  answer?: { value: unknown };
  account?: Account | 'invalid' | 'unknown';
}

/** What the proxy must find out before there is a verdict, and put among the facts. */
export type MissingFact =
  | { needs: 'body'; most: number }
  | { needs: 'push' }
  | { needs: 'answer'; call: Call }
  | { needs: 'account'; vendor: VendorName; token: string };

export interface Endpoint extends Pick<Grant, 'reach'> {
  target: Target;
  secure: boolean;
}

/** A request as it is to leave. */
export interface Call {
  endpoint: Endpoint;
  method: string;
  url: string;
  headers: Headers;
  /** What was judged, in place of the client's stream. */
  body?: Buffer | undefined;
}

export interface Passage extends Call {
  allowed: true;
  rule: string;
  /** Those that lea has added. They must not come back. */
  secrets?: string[];
  /** Set for a provider, with the model if the call is to be counted. */
  provider?: { name: string; shape: Shape; model?: string | undefined };
  /** Set if the answer can hand out credentials. */
  source?: Source;
  /** Set if it renews a login, of which other sandboxes may hold copies. */
  renewal?: Renewal;
  makesLogin?: boolean;
  /** For a logout, all that the vendor might take for the token to end. */
  revoked?: string[];
  /** Why GitHub's token was not added. The client hears it if GitHub wants a login. */
  withheld?: Refusal;
  mendHeader?(name: string, value: string): string;
}

export interface RequestRefusal extends Refusal {
  /** Where a 403 would mislead the client. */
  status?: number;
  /** The refusal in git's own protocol. */
  report?: Buffer | undefined;
}

export type Decision = Passage | RequestRefusal | MissingFact;

export function isPassage(decision: Decision): decision is Passage {
  return 'allowed' in decision && decision.allowed;
}

export function isRefusal(decision: Decision): decision is RequestRefusal {
  return 'allowed' in decision && !decision.allowed;
}

export function withoutHeaders(headers: Headers, test: (name: string) => boolean): Headers {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !test(name)));
}

/** For a body that has been unzipped or replaced, of which these are no longer true. */
export function withoutBodyHeaders(headers: Headers): Headers {
  return withoutHeaders(headers, (name) => name === 'content-encoding' || name === 'content-length');
}
