import type { Command } from 'commander';
import { breadthWarning } from '../../../config/breadth.ts';
import { LIST_NAMES, POLICY_KEYS } from '../../../config/lists.ts';
import { formatRule } from '../../../policy/request-rules.ts';
import { refreshAll } from '../../../sandbox/refresh.ts';
import { type Caller, findTarget, type SandboxOptions } from '../../../sandbox/target.ts';
import { rulesAt } from '../../../supervision/egress/inspect.ts';
import { currentCaller } from '../../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../../grammar.ts';
import { printJson, printTable } from '../../output.ts';

export function register(egress: Command): void {
  define(egress, {
    usage: 'list',
    summary: "show this workspace's rules and where each came from",
    options: [jsonOption(), ...placeOptions()],
    examples: ['lea egress list'],
  })
    .alias('ls')
    .action((_options, self) => list(optionsOf(self)));
}

async function list(options: SandboxOptions & { json?: boolean }): Promise<void> {
  const caller = await refreshedCaller();
  const { policy, sandbox } = rulesAt(caller, findTarget(caller, options));
  const rows = LIST_NAMES.flatMap((name) =>
    policy[POLICY_KEYS[name]].map((rule) => ({
      list: name,
      entry: formatRule(rule),
      source: rule.source,
      readOnly: name === 'allow' && rule.preset === true,
      expires: rule.expires === undefined ? null : new Date(rule.expires).toISOString(),
    })),
  );
  if (options.json) printJson(rows);
  else {
    if (sandbox) caller.report.note(`the rules of the running sandbox ${sandbox}`);
    printTable(
      ['LIST', 'ENTRY', 'UNTIL', 'FROM'],
      rows.map((row) => [
        row.list,
        row.entry,
        row.expires ?? '-',
        row.readOnly ? `${row.source} (read-only)` : row.source,
      ]),
    );
  }
  if (policy.modelOnly) caller.report.warn('--model-only closes all of these');
  const chosen = policy.allow.filter(({ preset }) => !preset);
  for (const warning of new Set(chosen.flatMap(({ host }) => breadthWarning(host) ?? []))) caller.report.warn(warning);
}

/** The caller, once a hand-edited list is in force, so that what a command reports is what the proxies do. */
export async function refreshedCaller(): Promise<Caller> {
  const caller = currentCaller();
  for (const { id, reason } of await refreshAll(caller.paths))
    caller.report.warn(`${id} keeps its last rules: ${reason}`);
  return caller;
}
