import { type Refusal, refuse } from '../verdict.ts';
import { isObject, type JsonObject, parseJson, parseUnambiguous } from './json.ts';
import { type ApiCall, modelInPath } from './shapes.ts';
import { Skimmer } from './skim.ts';
import { findWebAccess, TELLING_NAMES, webAccessOfSearch } from './web-access.ts';

const LARGE_BYTES = 32 * 1024;
const SKIMMER = new Skimmer(TELLING_NAMES);
const USAGE_OPTIONS = Buffer.from(',"stream_options":{"include_usage":true}');

export interface InferenceRules {
  provider: string;
  allowRemoteFetch: boolean;
  modelOnly: boolean;
}

export interface Inference {
  allowed: true;
  model: string;
  /** What to send: the same bytes, unless usage had to be asked for. */
  body: Buffer;
}

/** Whether the body of a call may go to the provider. */
export function decideInference(call: ApiCall, body: Buffer, rules: InferenceRules): Inference | Refusal {
  const request = parseUnambiguous((body.length > LARGE_BYTES ? SKIMMER.skim(body) : body).toString());
  if (!request) return refuse('bad-request', 'its body is not one uncompressed JSON object without repeated members');

  if (call.shape === 'responses' && request.background) {
    return refuse('not-inference', 'the tokens of a background response cannot be counted');
  }

  const searching = call.url.startsWith('/alpha/search') ? [webAccessOfSearch(request)] : [];
  for (const { kind, what } of [...searching, ...findWebAccess(request)]) {
    const asks = `${what.slice(0, 80)} can have the provider ${kind === 'fetch' ? 'reach other hosts' : 'search the web'}`;
    if (rules.modelOnly) return refuse('remote-fetch', `${asks}, and this sandbox was started with --model-only`);
    if (kind === 'fetch' && !rules.allowRemoteFetch) {
      return refuse(
        'remote-fetch',
        `${asks}, round the allowlist; providers.${rules.provider}.allowRemoteFetch permits that`,
      );
    }
  }
  const model = modelInPath(call) ?? (typeof request.model === 'string' ? request.model : 'unknown');
  return { allowed: true, model, body: call.shape === 'chat' ? withUsageReport(request, body) : body };
}

/** A streamed chat completion reports its usage only on request. */
function withUsageReport(request: JsonObject, body: Buffer): Buffer {
  const options = isObject(request.stream_options) ? request.stream_options : {};
  if (!request.stream || options.include_usage === true) return body;
  const end = body.lastIndexOf('}');
  if (request.stream_options === undefined)
    return Buffer.concat([body.subarray(0, end), USAGE_OPTIONS, body.subarray(end)]);
  // The request may have been skimmed.
  return Buffer.from(
    JSON.stringify({ ...Object(parseJson(body.toString())), stream_options: { ...options, include_usage: true } }),
  );
}
