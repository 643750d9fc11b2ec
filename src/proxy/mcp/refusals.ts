import { type Destination, decideDestination } from '../../policy/destination.ts';
import type { Grant } from '../../policy/egress.ts';
import { wordsFor } from '../../policy/request-rules.ts';
import type { EgressPolicy } from '../../policy/rules.ts';
import type { RefusalCode, Verdict } from '../../policy/verdict.ts';
import { entryToAsk } from '../../policy/verdict.ts';
import { parseEvent } from '../../protocol/events.ts';
import { endOfJournal, entriesBefore } from '../../protocol/journal-reader.ts';
import type { Explanation, PastRefusal } from '../../protocol/mcp.ts';

const LINES_SEARCHED = 1_000;
const MOST_LISTED = 20;

/** The rules alone give these, so a verdict that allows shows that they are over. */
const OF_THE_RULES: string[] = [
  'not-listed',
  'port-not-listed',
  'denied',
  'host-port',
  'model-only',
  'estop',
  'no-monitor',
  'rejected',
  'unanswered',
] satisfies RefusalCode[];

const OF_READ_ONLY_HOSTS: string[] = [
  'read-only',
  'credential',
  'forwarded',
  'authority',
  'hang-up',
] satisfies RefusalCode[];

/** Looks nothing up, since a question about a name would carry that name out. The log tells what a connection met. */
export function explain(destination: Destination, policy: EgressPolicy, log: string): Explanation {
  const { host, port } = destination;
  const verdict = decideDestination(destination, policy);
  const wouldAsk = !verdict.allowed && policy.asks && entryToAsk(verdict) !== undefined;
  const last = pastRefusals(log).find((refusal) => refusal.host === host);
  return {
    host,
    port,
    verdict,
    wouldAsk,
    last: last && (last.port !== port || tellsMore(last, verdict, policy)) ? last : undefined,
  };
}

/** The last refusal of each host and port, without those that the rules have since lifted. */
export function recentRefusals(policy: EgressPolicy, log: string): PastRefusal[] {
  const latest = new Map<string, PastRefusal>();
  for (const refusal of pastRefusals(log)) {
    const key = `${refusal.host} ${refusal.port} ${refusal.code === 'read-only' ? refusal.fix : ''}`;
    if (!latest.has(key)) latest.set(key, refusal);
  }
  return [...latest.values()]
    .filter(
      (past) => !isLifted(past, decideDestination({ host: past.host, port: past.port, ssh: false }, policy), policy),
    )
    .slice(0, MOST_LISTED);
}

function tellsMore(past: PastRefusal, now: Verdict<Grant>, policy: EgressPolicy): boolean {
  return now.allowed ? !isLifted(past, now, policy) : now.code !== past.code;
}

function isLifted({ code, fix }: PastRefusal, now: Verdict<Grant>, { rules }: EgressPolicy): boolean {
  if (!now.allowed) return false;
  if (OF_READ_ONLY_HOSTS.includes(code))
    return now.access === 'open' || rules.some((rule) => fix === `lea egress allow ${wordsFor(rule)}`);
  if (code === 'private-address') return now.reach === 'internal';
  return code === 'ssh' ? now.tunnel.includes('ssh') : OF_THE_RULES.includes(code);
}

/** The newest first. */
function pastRefusals(log: string): PastRefusal[] {
  const found: PastRefusal[] = [];
  let searched = 0;
  for (const { text } of entriesBefore(log, 'refusals', endOfJournal(log, 'refusals'))) {
    if (++searched > LINES_SEARCHED) break;
    const event = parseEvent(text);
    if (event?.host === undefined || event.port === undefined) continue;
    const { host, port, time, rule: code, reason = code, fix, method, path } = event;
    found.push({ host, port, time, code, reason, fix, ...(method && { request: `${method} ${path}` }) });
  }
  return found;
}
