import type { Command } from 'commander';
import { parseDestination } from '../../../policy/destination.ts';
import { formatAuthority } from '../../../policy/hosts.ts';
import { findTarget, type SandboxOptions } from '../../../sandbox/target.ts';
import { type Checked, checkDestination, rulesAt } from '../../../supervision/egress/inspect.ts';
import { define, EXIT, jsonOption, optionsOf, placeOptions } from '../../grammar.ts';
import { print, printJson } from '../../output.ts';
import { refreshedCaller } from './list.ts';

export function register(egress: Command): void {
  define(egress, {
    usage: 'check <url>',
    summary: 'say whether a URL is allowed here, and by which rule',
    options: [jsonOption(), ...placeOptions()],
    examples: ['lea egress check https://example.org', 'lea egress check git@github.com:me/shop.git'],
  }).action((url, _options, self) => check(url, optionsOf(self)));
}

async function check(url: string, options: SandboxOptions & { json?: boolean }): Promise<void> {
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
