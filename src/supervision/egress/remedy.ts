import { entryProblem, presetHosts } from '../../config/entries.ts';
import type { Listed } from '../../config/list-edits.ts';
import { decideEgress } from '../../policy/egress.ts';
import { parsePort, type Target } from '../../policy/hosts.ts';
import type { EgressPolicy } from '../../policy/rules.ts';

const FLAGS = { allow: '', internalHosts: '--internal ', gitSsh: '--ssh ', hostPorts: '--host-port ' } as const;
const LISTS = Object.keys(FLAGS) as (keyof typeof FLAGS)[];

/** The entry that a logged command would allow. An agent chose the host, so only a word inert in a shell passes. */
export function parseRemedy(command: string | undefined): Listed | undefined {
  const [, flag = '', entry] = /^lea egress allow (--[a-z-]+ )?([a-z0-9_][a-z0-9_.:-]*)$/.exec(command ?? '') ?? [];
  const list = LISTS.find((each) => FLAGS[each] === flag);
  if (!list || entry === undefined || (list === 'allow' && presetHosts(entry))) return undefined;
  const isValid = list === 'hostPorts' ? parsePort(entry) !== undefined : !entryProblem(list, entry);
  return isValid ? { list, entry } : undefined;
}

/** As few commands as allow all the entries. */
export function remedyCommands(remedies: Listed[]): string[] {
  return LISTS.flatMap((list) => {
    const entries = [...new Set(remedies.filter((remedy) => remedy.list === list).map(({ entry }) => entry))];
    const separator = list === 'hostPorts' ? ` ${FLAGS[list]}` : ' ';
    return entries.length === 0 ? [] : `lea egress allow ${FLAGS[list]}${entries.join(separator)}`;
  });
}

/** Whether a policy already gives a target what the remedy would. */
export function isRemedied(target: Target, { list }: Listed, policy: EgressPolicy): boolean {
  const verdict = decideEgress(target, policy);
  if (!verdict.allowed) return false;
  if (list === 'gitSsh') return verdict.tunnel.includes('ssh');
  return list !== 'internalHosts' || verdict.reach === 'internal';
}
