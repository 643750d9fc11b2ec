import { errorBody } from '../api/shapes.ts';
import { entryFor } from '../egress.ts';
import { GITHUB } from '../github/access.ts';
import type { Target } from '../hosts.ts';
import { INSIDE } from '../inside.ts';
import { spellPath, splitUrl } from '../url-paths.ts';
import { isOfRequest, type Refusal } from '../verdict.ts';
import { isForGitHub } from './github.ts';
import type { Request, RequestRules } from './request.ts';
import { routeOf, targetOfRoute } from './routes.ts';
import { vendorApiAt } from './vendors.ts';

/** How a request is named in the log and to its client. */
export interface Wording {
  attempt: { type: 'egress' | 'forward' | 'github'; action: string; method: string; path: string } & Partial<Target>;
  subject(refusal: Refusal): string;
  /** An error in the form that this API's clients show. Undefined where that is plain text. */
  errorBody(status: number, message: string): object | undefined;
}

const LONGEST_PATH = 256;

/** The query is left out, since it may hold a secret. */
export function wordingOf(request: Request, rules: RequestRules): Wording {
  const { method } = request;
  const routed = routeOf(request, rules);
  const isAtProxy = request.target.host === INSIDE.proxyHost;
  const target = isAtProxy ? routed?.route && targetOfRoute(routed.route) : request.target;
  const [written = ''] = splitUrl(isAtProxy ? (routed?.url ?? '') : request.url)[0].split(/[#;]/);
  const path = spellPath(written.slice(0, LONGEST_PATH)).slice(0, LONGEST_PATH);
  const attempt = { ...target, method, path };
  const subject = ({ code, fix }: Refusal) => {
    if (isAtProxy) return `a call to ${target?.host ?? routed?.name}`;
    return isOfRequest(code, fix) ? `${method} ${entryFor(request.target)}${path}` : request.target.host;
  };
  if (routed) {
    return {
      attempt: { type: 'forward', action: `${method} ${routed.name}`, ...attempt },
      subject,
      errorBody: (status, message) => errorBody(routed.route?.shapes[0], status, message),
    };
  }
  if (isForGitHub(request)) {
    const isJson = target?.host === GITHUB.api || path.includes('/info/lfs/');
    const messageBody = (_status: number, message: string) => (isJson ? { message } : undefined);
    return { attempt: { type: 'github', action: method, ...attempt }, subject, errorBody: messageBody };
  }
  const shape = request.secure ? vendorApiAt(request.target.host)?.shapes[0] : undefined;
  return {
    attempt: { type: 'egress', action: 'http', ...attempt },
    subject,
    errorBody: (status, message) => shape && errorBody(shape, status, message),
  };
}
