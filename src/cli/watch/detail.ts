import { breadthWarning } from '../../config/breadth.ts';
import type { LogEvent } from '../../protocol/events.ts';
import type { Approval } from '../../supervision/approvals/waiting.ts';
import { allowableEntry } from '../../supervision/egress/allow-refused.ts';
import type { Line } from './lines.ts';
import type { Choice } from './state.ts';
import { describeAttempt } from './traffic.ts';

export interface Detail {
  /** All that the user must have seen before a key allows it. */
  lines: Line[];
  keys: string[];
  /** What to do when it does not fit. */
  otherwise: string;
}

export function detailOf(choice: Choice): Detail {
  return 'approval' in choice ? question(choice.approval) : refusal(choice.latest);
}

function question({ id, sandbox, workspace, kind, subject, entries }: Approval): Detail {
  const isHost = kind === 'host';
  return {
    lines: [
      { text: `${sandbox} asks to ${{ host: 'reach', request: 'send', command: 'run' }[kind]}:`, tone: 'bold' },
      { text: subject, tone: 'yellow' },
      { text: `Always saves ${entries.join(', ')} for ${workspace}`, tone: 'dim' },
      ...(isHost ? warnings(subject) : []),
    ],
    keys: [kind === 'command' ? 'y run once' : 'y allow for now', 'a always', 'n reject'],
    otherwise: `Not shown whole. See lea approvals, then: lea approve ${id}`,
  };
}

function refusal(event: LogEvent): Detail {
  const { sandbox, reason, rule, fix } = event;
  const entry = allowableEntry(event);
  const remedy: Line[] =
    entry === undefined
      ? [{ text: fix === undefined ? 'No key allows this.' : `No key allows this. To allow it: ${fix}`, tone: 'dim' }]
      : [{ text: `Allowing saves ${entry} for this sandbox's workspace`, tone: 'dim' }, ...warnings(entry)];
  return {
    lines: [
      { text: `${sandbox} was refused:`, tone: 'bold' },
      { text: `${describeAttempt(event)}: ${reason ?? rule}`, tone: 'red' },
      ...remedy,
    ],
    keys: [...(entry === undefined ? [] : ['a allow']), 'esc back'],
    otherwise: 'Not shown whole. See: lea egress denied',
  };
}

function warnings(entry: string): Line[] {
  const warning = breadthWarning(entry);
  return warning === undefined ? [] : [{ text: `Warning: ${warning}`, tone: 'red' }];
}
