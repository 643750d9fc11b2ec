import { type Command, Option } from 'commander';
import { LeaError } from '../../../errors.ts';
import { parseDestination } from '../../../policy/destination.ts';
import { formatAuthority } from '../../../policy/hosts.ts';
import { METHODS } from '../../../policy/request-rules.ts';
import { spellPath, splitUrl } from '../../../policy/url-paths.ts';
import { findTarget, type SandboxOptions } from '../../../sandbox/target.ts';
import { type Checked, checkRequest, requestRulesAt } from '../../../supervision/egress/inspect.ts';
import { define, EXIT, jsonOption, optionsOf, placeOptions } from '../../grammar.ts';
import { print, printJson } from '../../output.ts';
import { refreshedCaller } from './list.ts';

export function register(egress: Command): void {
  define(egress, {
    usage: 'check <url>',
    summary: 'say whether a URL is allowed here, and by which rule',
    details: 'It judges a request without credentials, and exits with 1 for a refusal.',
    operands: ["a URL, or a git remote's SSH address"],
    options: [
      new Option('--method <method>', 'the method of the request').default('GET'),
      jsonOption(),
      ...placeOptions(),
    ],
    examples: [
      'lea egress check https://example.org',
      'lea egress check --method POST https://api.github.com/gists',
      'lea egress check git@github.com:me/shop.git',
    ],
  }).action((url, _options, self) => check(url, optionsOf(self)));
}

async function check(url: string, options: SandboxOptions & { json?: boolean; method: string }): Promise<void> {
  const destination = parseDestination(url);
  const method = options.method.toUpperCase();
  if (!METHODS.includes(method))
    throw new LeaError('That is not a method.', `Give --method one of ${METHODS.join(', ')}.`, 'usage');
  const caller = await refreshedCaller();
  const { rules, sandbox = null } = requestRulesAt(caller, findTarget(caller, options));
  const checked = await checkRequest(destination, method, rules);
  const path = destination.web && spellPath(splitUrl(destination.web.url)[0]);
  const isRequest = path !== undefined && (method !== 'GET' || path !== '/');
  const subject = isRequest ? `${method} ${formatAuthority(checked)}${path}` : formatAuthority(checked);
  if (options.json) printJson({ ...checked, ...(path && { method, path }), sandbox });
  else print(describe(checked, `${subject}${sandbox ? `, in ${sandbox},` : ''}`));
  if (!checked.allowed) process.exitCode = EXIT.failure;
}

function describe(checked: Checked, subject: string): string {
  if (!checked.allowed) {
    return `${subject} is refused: ${checked.reason}.${checked.fix ? `\nTo allow it: ${checked.fix}` : ''}`;
  }
  const allowed = `${subject} is allowed by the rule ${checked.rule}${checked.access === 'read' ? ' (a read-only host)' : ''}`;
  if (checked.lookupError) return `${allowed}, but the name does not resolve here (${checked.lookupError}).`;
  return checked.addresses.length > 0 ? `${allowed}, and leads to ${checked.addresses.join(', ')}.` : `${allowed}.`;
}
