import { parseDestination } from '../../../policy/destination.ts';
import { formatAuthority } from '../../../policy/hosts.ts';
import { findTarget, type SandboxOptions } from '../../../sandbox/target.ts';
import { type Checked, checkDestination, rulesAt } from '../../../supervision/egress/inspect.ts';
import { EXIT } from '../../grammar.ts';
import { print, printJson } from '../../output.ts';
import { refreshedCaller } from './refreshed.ts';

export async function check(url: string, options: SandboxOptions & { json?: boolean }): Promise<void> {
  const destination = parseDestination(url);
  const caller = await refreshedCaller();
  const { policy, sandbox = null } = rulesAt(caller, findTarget(caller, options));
  const checked = await checkDestination(destination, policy);
  if (options.json) printJson({ ...checked, sandbox });
  else print(describe(checked, `${formatAuthority(checked)}${sandbox ? `, in ${sandbox},` : ''}`));
  if (!checked.allowed) process.exitCode = EXIT.failure;
}

function describe(checked: Checked, subject: string): string {
  if (!checked.allowed) {
    return `${subject} is refused: ${checked.reason}.${checked.fix ? `\nTo allow it: ${checked.fix}` : ''}`;
  }
  const allowed = `${subject} is allowed by the rule ${checked.rule}`;
  if (checked.lookupError) return `${allowed}, but the name does not resolve here (${checked.lookupError}).`;
  return checked.addresses.length > 0 ? `${allowed}, and leads to ${checked.addresses.join(', ')}.` : `${allowed}.`;
}
