import { LeaError } from '../../errors.ts';
import { parseJson } from '../../policy/api/json.ts';
import { plainText } from '../../policy/text.ts';
import { installed } from '../../system/installation.ts';
import type { ClusterAddress } from './address.ts';

/** No answer, or a 5xx: worth trying again. */
export class Unreachable extends LeaError {}

/** The API server has said no. */
export class Refused extends LeaError {
  readonly status: number;

  constructor(status: number, cause: string, fix: string) {
    super(cause, fix);
    this.status = status;
  }
}

export const CHECK_CONNECTION = 'Check your connection to the cluster, and try again.';

/** The cluster's words, fit to stand in a sentence. */
export function quoted(text: string): string {
  const line = text.trim().replace(/\s+/g, ' ').replace(/\.$/, '');
  return plainText(line.length > 600 ? `${line.slice(0, 600)}…` : line);
}

/** What an answer other than success means for the user. */
export function refusalOf(status: number, body: string, { context, namespace }: ClusterAddress): LeaError {
  const message = String(Object(parseJson(body)).message ?? body);
  const said = quoted(message) || `status ${status}`;
  const cluster = `The cluster "${plainText(context)}"`;
  const refused = (cause: string, fix: string) => new Refused(status, cause, fix);
  if (status === 429 || status >= 500)
    return new Unreachable(`${cluster} cannot serve lea now: ${said}.`, 'Try again.');
  if (status === 401) {
    const fix = 'Log in again, until kubectl works with that context, and try again. No work is lost.';
    return refused(`${cluster} does not accept your credentials: they have expired, or are wrong.`, fix);
  }
  const [, verb, resource] = /cannot (\w+) resource "([\w/]+)"/.exec(message) ?? [];
  if (status === 403 && verb) {
    const fix = `Ask the cluster's administrator to bind you to the Role in ${installed('examples/kubernetes/role.yaml')}.`;
    return refused(`You may not ${verb} ${resource} in the namespace ${namespace}.`, fix);
  }
  if (/^namespaces "[^"]*" not found/.test(message)) {
    return refused(`${cluster} has no namespace ${namespace}.`, 'Set kubernetes.namespace to one that exists.');
  }
  if (status === 404) return refused(`${cluster} answered: ${said}.`, 'It may just have been deleted. Try again.');
  if (/(exceeded|failed) quota/.test(message)) {
    const fix =
      'Drop the tasks that you have done with, lower limits.cpus, limits.memory or kubernetes.volumeSize, or ask for a larger quota.';
    return refused(`The namespace ${namespace} is over its quota: ${said}.`, fix);
  }
  const [runtime] = /RuntimeClass "[^"]*"(?= not found)/.exec(message) ?? [];
  if (runtime) {
    const fix = 'Remove the setting `runtime`, or name one of: kubectl get runtimeclasses';
    return refused(`${cluster} has no ${plainText(runtime)}.`, fix);
  }
  const fix = /(maximum|minimum) \w+ usage per|limit to request ratio/.test(message)
    ? "Set limits.cpus, limits.memory and kubernetes.volumeSize within the namespace's LimitRange, or use another namespace."
    : "Show this to the cluster's administrator, or set kubernetes.namespace to one that admits lea's objects.";
  return refused(`${cluster} refused: ${said}.`, fix);
}
