import { commandToOpen, entryFor, rulesFor } from '../egress.ts';
import { ANY_METHOD, formatRule, isRead, METHODS } from '../request-rules.ts';
import { matchesPath, resolvePath, spellPath, splitUrl } from '../url-paths.ts';
import { type Refusal, refuse } from '../verdict.ts';
import { readingPostOf, tokenSourceOf } from './reading-posts.ts';
import { markLoginCall } from './renewals.ts';
import { type Decision, type Facts, type Passage, type Request, type RequestRules, TOO_LARGE } from './request.ts';
import { loginVendorOf } from './vendors.ts';

// What a read-only host takes: reads, and the requests that a rule names.

/** What a read may carry. */
const READ_LIMITS = { urlBytes: 4096, headerBytes: 4096 };
const LONGEST_RULE_PATH = 200;

export interface Reading {
  isPreset?: boolean;
  /** Its URL was handed out, so the sandbox did not choose its length. */
  isSigned?: boolean;
  /** The secrets among its headers that are the user's own, and so carry nothing. */
  own: string[];
}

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
  { isPreset = false, isSigned = false, own }: Reading,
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
  if (lengthOf(Object.entries(passage.headers).flat()) - lengthOf(own) > READ_LIMITS.headerBytes)
    return refuseWrite(request, `the headers of a read are at most ${READ_LIMITS.headerBytes} bytes`);

  const body = request.hasBody ? facts.body : Buffer.alloc(0);
  if (!body) return { needs: 'body', most: post?.mostBytes ?? 0 };
  if (!post) {
    if (body === TOO_LARGE || body.length > 0) return refuseWrite(request, 'a read has no body');
    return { ...passage, body, source: (isPlain && tokenSourceOf(request, path, facts.handouts)) || {} };
  }
  const checked = body === TOO_LARGE ? undefined : post.check(body);
  if (!checked) return refuseWrite(request, `its body is not that of ${post.name}, of at most ${post.mostBytes} bytes`);
  // Under another type, the same bytes could be read as a form that has a credential and an upload in it.
  const headers = { ...passage.headers, 'content-type': checked.type };
  const posted = { ...passage, headers, body: checked.body, source: post.source ?? {} };
  const vendor = loginVendorOf(request, path);
  return vendor ? markLoginCall(posted, vendor, path) : posted;
}

/** Names the rule that allows just this request, if one can. */
export function refuseWrite(
  { target, method, url }: Pick<Request, 'target' | 'method' | 'url'>,
  reason: string,
): Refusal {
  const path = spellPath(resolvePath(splitUrl(url)[0]) ?? '');
  const hasRule = path !== '' && path.length <= LONGEST_RULE_PATH && METHODS.includes(method);
  const rule = `lea egress allow ${entryFor(target)} --method ${method} --path ${path}`;
  return refuse('read-only', reason, hasRule ? rule : commandToOpen(target));
}

function lengthOf(texts: unknown[]): number {
  return texts.join('').length;
}
