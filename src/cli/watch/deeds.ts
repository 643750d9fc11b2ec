import { LeaError, messageOf } from '../../errors.ts';
import type { Caller } from '../../sandbox/target.ts';
import { answerApproval } from '../../supervision/approvals/answer.ts';
import { allowRefused } from '../../supervision/egress/allow-refused.ts';
import { describeAnswer } from '../commands/approvals.ts';
import type { Deed } from './keys.ts';
import type { Line } from './lines.ts';

/** Does what a key asked, and gives all there is to say of it: nothing else may write to the screen. */
export async function carryOut(caller: Caller, deed: Deed): Promise<Line> {
  const warnings: string[] = [];
  const quiet = { ...caller, report: { note() {}, warn: (text: string) => void warnings.push(text) } };
  try {
    const done = await perform(quiet, deed);
    const text = [done, ...warnings].join(' Warning: ');
    return { text, tone: warnings.length > 0 ? 'yellow' : 'green' };
  } catch (error) {
    return { text: error instanceof LeaError ? `${error.message} ${error.fix}` : messageOf(error), tone: 'red' };
  }
}

async function perform(caller: Caller, deed: Deed): Promise<string> {
  if ('reply' in deed) return describeAnswer(await answerApproval(caller, deed.approval.id, deed.reply), deed.reply);
  const { warnings } = await allowRefused(caller, deed.sandbox, deed.entry);
  for (const warning of warnings) caller.report.warn(warning);
  return `Allowed ${deed.entry} in the workspace of ${deed.sandbox}.`;
}
