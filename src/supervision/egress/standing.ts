import { decideEgress, rulesFor } from '../../policy/egress.ts';
import { normaliseHost, type Target } from '../../policy/hosts.ts';
import { ANY_METHOD, isRead } from '../../policy/request-rules.ts';
import { refuseWrite } from '../../policy/requests/read-only.ts';
import type { EgressPolicy } from '../../policy/rules.ts';
import { matchesPath } from '../../policy/url-paths.ts';
import type { RefusalCode } from '../../policy/verdict.ts';
import type { LogEvent } from '../../protocol/events.ts';
import { allowableEntry } from './allow-refused.ts';
import { isRemedied, parseRemedy } from './remedy.ts';

/** What would become of a refused attempt, if it were made now. */
export type Standing =
  | { allowed: true }
  | {
      allowed: false;
      reason: string | undefined;
      fix: string | undefined;
      /** The host or rule that cures it, if one click may allow that. */
      entry: string | undefined;
    };

/** These are over once the host may be reached. */
const OF_THE_HOST: string[] = [
  'denied',
  'not-listed',
  'port-not-listed',
  'model-only',
  'estop',
] satisfies RefusalCode[];
const ALLOWED = { allowed: true } as const;

/** A refusal whose cause is not in the rules, such as a foreign credential, stands as it was logged. */
export function standingOf(event: LogEvent, policy: EgressPolicy): Standing {
  const { type, host, port, method, path, rule: code } = event;
  const isOfRules = type === 'egress' || allowableEntry(event) !== undefined;
  if (!isOfRules || host === undefined || port === undefined || normaliseHost(host) !== host) return refused(event);
  const target = { host, port };
  const verdict = decideEgress(target, policy);
  if (!verdict.allowed) return refused(verdict);

  const remedy = parseRemedy(event.fix);
  const wasOfHost = OF_THE_HOST.includes(code) || (remedy?.list === 'allow' && !remedy.write);
  if (verdict.access === 'open' || !method || !path)
    return wasOfHost || (remedy && isRemedied(target, remedy, policy)) ? ALLOWED : refused(event);
  if (!wasOfHost && remedy?.list !== 'rules') return refused(event);
  if (hasRule(target, method, path, policy) || (wasOfHost && verdict.access === 'read' && isRead(method)))
    return ALLOWED;
  return refused(wasOfHost ? refuseWrite({ target, method, url: path }, 'no rule names this request') : event);
}

function hasRule(target: Target, method: string, path: string, policy: EgressPolicy): boolean {
  return rulesFor(target, policy).some(
    (rule) => (rule.method === method || rule.method === ANY_METHOD) && matchesPath(rule.path ?? '', path),
  );
}

function refused({ reason, fix }: Pick<LogEvent, 'reason' | 'fix'>): Standing {
  return { allowed: false, reason, fix, entry: allowableEntry({ fix }) };
}
