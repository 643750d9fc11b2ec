import { breadthWarning } from '../../../config/breadth.ts';
import { LIST_NAMES, POLICY_KEYS } from '../../../config/lists.ts';
import { formatEntry } from '../../../policy/entries.ts';
import { findTarget, type SandboxOptions } from '../../../sandbox/target.ts';
import { rulesAt } from '../../../supervision/egress/inspect.ts';
import { printJson, printTable } from '../../output.ts';
import { refreshedCaller } from './refreshed.ts';

export async function list(options: SandboxOptions & { json?: boolean }): Promise<void> {
  const caller = await refreshedCaller();
  const { policy, sandbox } = rulesAt(caller, findTarget(caller, options));
  const rows = LIST_NAMES.flatMap((name) =>
    policy[POLICY_KEYS[name]].map((rule) => ({
      list: name,
      entry: formatEntry(rule),
      source: rule.source,
      expires: rule.expires === undefined ? null : new Date(rule.expires).toISOString(),
    })),
  );
  if (options.json) printJson(rows);
  else {
    if (sandbox) caller.report.note(`the rules of the running sandbox ${sandbox}`);
    printTable(
      ['LIST', 'ENTRY', 'UNTIL', 'FROM'],
      rows.map((row) => [row.list, row.entry, row.expires ?? '-', row.source]),
    );
  }
  if (policy.modelOnly) caller.report.warn('--model-only closes all of these');
  const chosen = policy.allow.filter(({ source }) => !source.startsWith('preset '));
  for (const warning of new Set(chosen.flatMap(({ host }) => breadthWarning(host) ?? []))) caller.report.warn(warning);
}
