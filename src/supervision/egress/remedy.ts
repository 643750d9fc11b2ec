import { entryProblem, presetHosts } from '../../config/entries.ts';
import type { Listed } from '../../config/list-edits.ts';
import { decideEgress } from '../../policy/egress.ts';
import { parsePort, type Target } from '../../policy/hosts.ts';
import { formatRule, parseRule, wordsFor } from '../../policy/request-rules.ts';
import type { EgressPolicy } from '../../policy/rules.ts';

const FLAGS = { allow: '', internalHosts: '--internal ', gitSsh: '--ssh ', hostPorts: '--host-port ' } as const;
const LISTS = Object.keys(FLAGS) as (keyof typeof FLAGS)[];
const COMMAND =
  /^lea egress allow (--[a-z-]+ )?([a-z0-9_][a-z0-9_.:-]*)(?:( --write)| --method ([A-Z]+) --path (\/[\w.~/@+:,=%-]*))?$/;

/** The entry that a logged command would allow. An agent chose the host, so only words inert in a shell pass. */
export function parseRemedy(command: string | undefined): Listed | undefined {
  const [, flag = '', entry, write, method, path] = COMMAND.exec(command ?? '') ?? [];
  const list = LISTS.find((each) => FLAGS[each] === flag);
  if (!list || entry === undefined || (list === 'allow' && presetHosts(entry))) return undefined;
  const rule = `${method} ${entry}${path}`;
  if (method) return flag || entryProblem('rules', rule) ? undefined : { list: 'rules', entry: rule };
  const isValid = list === 'hostPorts' ? parsePort(entry) !== undefined : !entryProblem(list, entry);
  return isValid ? { list, entry, ...(write && { write: true }) } : undefined;
}

/** The same for a host or a rule that the user is shown as one text. */
export function parseEntryOrRule(text: string): Listed | undefined {
  const rule = parseRule(text);
  const remedy = parseRemedy(`lea egress allow ${rule ? wordsFor(rule) : text}`);
  return remedy?.entry === text ? remedy : undefined;
}

/** As few commands as allow all the entries. */
export function remedyCommands(remedies: Listed[]): string[] {
  const entriesOf = (list: Listed['list'], write?: true) => [
    ...new Set(remedies.filter((remedy) => remedy.list === list && remedy.write === write).map(({ entry }) => entry)),
  ];
  const hosts = LISTS.flatMap((list) =>
    ([undefined, true] as const).flatMap((write) => {
      const words = entriesOf(list, write).join(list === 'hostPorts' ? ` ${FLAGS[list]}` : ' ');
      return words ? `${FLAGS[list]}${words}${write ? ' --write' : ''}` : [];
    }),
  );
  const rules = entriesOf('rules').flatMap((entry) => parseRule(entry) ?? []);
  return [...hosts, ...rules.map(wordsFor)].map((words) => `lea egress allow ${words}`);
}

/** Whether a policy already gives a target what the remedy would. */
export function isRemedied(target: Target, { list, entry, write }: Listed, policy: EgressPolicy): boolean {
  const verdict = decideEgress(target, policy);
  if (!verdict.allowed) return false;
  if (write) return verdict.access === 'open';
  if (list === 'rules') return verdict.access === 'open' || policy.rules.some((rule) => formatRule(rule) === entry);
  if (list === 'gitSsh') return verdict.tunnel.includes('ssh');
  return list !== 'internalHosts' || verdict.reach === 'internal';
}
