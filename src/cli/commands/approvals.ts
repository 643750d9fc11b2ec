import { type Command, Option } from 'commander';
import { breadthWarning } from '../../config/breadth.ts';
import { plainText } from '../../policy/text.ts';
import { answerApproval, type Reply } from '../../supervision/approvals/answer.ts';
import { type Approval, waitingApprovals } from '../../supervision/approvals/waiting.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'approvals',
    summary: 'list the connections and commands that wait for you',
    options: [jsonOption()],
    examples: ['lea approvals'],
  }).action((options) => list(options));
  define(program, {
    usage: 'approve <id>',
    summary: 'let a waiting connection or command go on',
    operands: ['an id from lea approvals, or the start of it'],
    options: [new Option('--always', 'also allow it from now on, in its workspace')],
    examples: ['lea approve 1a2b3c4d', 'lea approve 1a2b3c4d --always'],
  }).action((id, { always }) => answer(id, always ? 'always' : 'approve'));
  define(program, {
    usage: 'reject <id>',
    summary: 'refuse a waiting connection or command',
    operands: ['an id from lea approvals, or the start of it'],
    examples: ['lea reject 1a2b3c4d'],
  }).action((id) => answer(id, 'reject'));
}

function list({ json }: { json?: boolean }): void {
  const { paths, report } = currentCaller();
  const approvals = waitingApprovals(paths);
  if (json) return printJson(approvals.map(({ config: _config, ...shown }) => shown));
  if (approvals.length === 0) return print('Nothing waits for approval.');
  const left = (expires: string) => `${Math.max(0, Math.round((Date.parse(expires) - Date.now()) / 1000))}s`;
  printTable(
    ['ID', 'SANDBOX', 'LEFT', 'TIMES', 'KIND', 'WHAT'],
    approvals.map(({ id, sandbox, expires, count, kind, subject }) => [
      id,
      sandbox,
      left(expires),
      `${count}`,
      kind,
      subject,
    ]),
  );
  for (const warning of approvals.flatMap(warningsOf)) report.warn(warning);
}

async function answer(id: string, reply: Reply): Promise<void> {
  const caller = currentCaller();
  const approval = await answerApproval(caller, id, reply);
  print(describeAnswer(approval, reply));
  if (reply !== 'reject') for (const warning of warningsOf(approval)) caller.report.warn(warning);
}

export function describeAnswer({ kind, subject, entries, sandbox, workspace }: Approval, reply: Reply): string {
  if (reply === 'reject') return `Rejected: ${plainText(subject)}`;
  if (kind !== 'command')
    return `Allowed ${subject} ${reply === 'always' ? `in ${workspace}` : `until ${sandbox} stops`}.`;
  if (reply === 'approve') return `Approved: ${plainText(subject)}`;
  return `Approved, and saved for ${workspace}: ${entries.join(', ')}`;
}

function warningsOf({ kind, subject }: Approval): string[] {
  const warning = kind === 'host' ? breadthWarning(subject) : undefined;
  return warning === undefined ? [] : [warning];
}
