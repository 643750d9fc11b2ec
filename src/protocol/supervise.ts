import type { CommandRules, Judgement, ToolCall } from '../policy/commands/call.ts';
import { INSIDE } from '../policy/inside.ts';
import type { Stops } from '../policy/stops.ts';
import { type Refusal, refuse, refuseUnapproved } from '../policy/verdict.ts';
import { LONGEST_SUBJECT } from './hook.ts';
import type { CommandPolicy } from './policy.ts';
import type { Inquiry, Outcome } from './questions.ts';
import type { Tally } from './tally.ts';

/** What the host and the proxy each bring to a call. */
export interface Supervisor {
  policy(): CommandPolicy;
  stops(): Stops;
  judge(rules: CommandRules): Judgement;
  ask(inquiry: Inquiry): Promise<Outcome>;
  tally: Tally;
  /** Keeps others who count on this side out meanwhile. */
  exclusively(count: () => Refusal | undefined): Promise<Refusal | undefined>;
}

export type Decision = ({ allowed: true } | Refusal) & { rule: string; summary: string };

export function commandRules({ maxPerHour: _limit, ...policy }: CommandPolicy, { tools }: Stops): CommandRules {
  return { ...policy, frozen: tools, home: INSIDE.home, tmpdir: INSIDE.tmp };
}

/** Takes a call through the stops, the judge, the user's approval and the hourly limit. */
export async function supervise(call: ToolCall, supervisor: Supervisor, input?: string): Promise<Decision> {
  const { policy, tally } = supervisor;
  let judgement = judgeNow(supervisor);
  const { summary } = judgement;
  const refused = (refusal: Refusal, rule: string = refusal.code): Decision => ({ ...refusal, rule, summary });
  const overLimit = () => refuseOverLimit(tally, policy().maxPerHour);

  if (judgement.outcome === 'ask') {
    const subject = input === undefined ? subjectOf(call) : `${subjectOf(call)} ${input}`;
    const futile = overLimit() ?? refuseTooLong(subject);
    if (futile) return refused(futile);
    const outcome = await supervisor.ask({ kind: 'command', subject, entries: judgement.entries });
    if (outcome !== 'approved') return refused(refuseUnapproved(outcome));
    // A stop may have come while it waited.
    const again = judgeNow(supervisor);
    judgement = again.outcome === 'refuse' ? again : { outcome: 'allow', rule: 'approved', acting: true, summary };
  }
  if (judgement.outcome === 'refuse')
    return refused(refuse(judgement.code, judgement.reason, judgement.fix), judgement.rule);

  if (judgement.acting && policy().maxPerHour !== null) {
    const refusal = await supervisor.exclusively(() => overLimit() ?? void tally.add(Date.now()));
    if (refusal) return refused(refusal);
  }
  return { allowed: true, rule: judgement.rule, summary };
}

/** A sentence that names the rule, for whoever made the call. */
export function explainDecision({ reason, rule }: Refusal & { rule: string }): string {
  return `${reason.replace(/\.$/, '')} (rule: ${rule}).`;
}

function judgeNow({ policy, stops, judge }: Supervisor): Judgement {
  const held = stops();
  const judgement = judge(commandRules(policy(), held));
  if (!held.all) return judgement;
  const reason = 'The user has stopped everything.';
  return {
    outcome: 'refuse',
    code: 'estop',
    rule: 'kill-all',
    reason,
    fix: 'The user can lift the stop with: lea resume',
    summary: judgement.summary,
  };
}

function refuseOverLimit(tally: Tally, most: number | null): Refusal | undefined {
  const waitMs = most === null ? 0 : tally.waitMs(most, Date.now());
  if (waitMs === 0) return undefined;
  const next = Number.isFinite(waitMs) ? `; the next can run in ${Math.ceil(waitMs / 60_000)} min` : '';
  const reason = `commands.maxPerHour is ${most}, and that many acting commands have run in the last hour${next}`;
  return refuse('rate', reason, 'The user can raise commands.maxPerHour with: lea config edit');
}

function refuseTooLong(subject: string): Refusal | undefined {
  if (subject.length <= LONGEST_SUBJECT) return undefined;
  const reason = `It needs approval, and at over ${LONGEST_SUBJECT} characters it is too long to show`;
  return refuse('command', reason, 'Split it up, or put long text in a file.');
}

function subjectOf(call: ToolCall): string {
  if (call.kind === 'shell') return call.line;
  const words = call.kind === 'argv' ? call.argv : [call.tool, ...(call.kind === 'file' ? call.paths : [])];
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word))).join(' ');
}
