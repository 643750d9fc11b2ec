import { type Command, Option } from 'commander';
import { breadthWarning } from '../../../config/breadth.ts';
import { decideAllow, decideDeny, decideRemoveRules, type Outcome } from '../../../config/list-changes.ts';
import type { Listed } from '../../../config/list-edits.ts';
import { LeaError } from '../../../errors.ts';
import { pinNewHosts, SSH_CAVEAT } from '../../../integrations/ssh/keys.ts';
import { EVERY_NAME, parseEntry } from '../../../policy/entries.ts';
import { applyEverywhere } from '../../../sandbox/refresh.ts';
import type { Caller, SandboxOptions } from '../../../sandbox/target.ts';
import { type Change, saveChange } from '../../../supervision/egress/change.ts';
import { currentCaller } from '../../caller.ts';
import { parseDuration } from '../../duration.ts';
import { collect, define, optionsOf, placeOptions } from '../../grammar.ts';
import { print } from '../../output.ts';
import { type EntryOptions, parseEntries } from './entries.ts';

export interface ScopeOptions extends SandboxOptions {
  here?: boolean;
  for?: string;
}

const MOST_NAMED = 8;

export function register(egress: Command): void {
  define(egress, {
    usage: 'allow [host...]',
    summary: 'allow domains, with their subdomains, or presets',
    details: 'The change applies at once, and to every workspace unless you add --here or --workspace.',
    operands: ["a domain, host:port, a preset or '*'; none is needed with --host-port"],
    options: [
      new Option('--read-only', 'only downloads, as on the hosts of a preset').conflicts(['write', 'method', 'path']),
      new Option('--write', 'any request with any credential, even to the host of a preset').conflicts([
        'method',
        'path',
      ]),
      ...entryOptions(),
      ...scopeOptions(),
    ],
    examples: [
      'lea egress allow example.org rust',
      "lea egress allow gitlab.com --method POST --path '/api/v4/projects/*/issues'",
      'lea egress allow --here --for 1h example.org:8443',
      'lea egress allow --internal git.corp.example',
      'lea egress allow --host-port 5432',
    ],
  }).action((hosts, _options, self) => allow(hosts, optionsOf(self)));
  define(egress, {
    usage: 'deny [host...]',
    summary: 'stop allowing hosts, and close what is open to them',
    operands: ["a domain, host:port, a preset or '*'; none is needed with --host-port"],
    options: [
      new Option('--write', 'only uploads: the host becomes read-only').conflicts(['method', 'path']),
      ...entryOptions(),
      ...scopeOptions(),
    ],
    examples: ['lea egress deny example.org', 'lea egress deny --here gist.github.com'],
  }).action((hosts, _options, self) => deny(hosts, optionsOf(self)));
}

function entryOptions(): Option[] {
  return [
    new Option('--method <method>', 'with --path: only requests of this method').argParser(once),
    new Option('--path <path>', 'with --method: only this path, in which * stands for anything').argParser(once),
    new Option('--internal', 'each host is one exact name or address on a private network'),
    new Option('--ssh', 'SSH to each host'),
    new Option('--host-port <port>', "a port on the host's loopback (repeatable)").argParser(collect),
  ];
}

function once(value: string, earlier: string | undefined): string {
  if (earlier === undefined) return value;
  throw new LeaError('A rule has one method and one path.', 'Run the command once for each rule.', 'usage');
}

export function scopeOptions(): Option[] {
  return [
    new Option('--here', 'for this workspace only'),
    new Option('--for <time>', 'for a time only, like 30m, 1h or 7d'),
    ...placeOptions(),
  ];
}

function allow(hosts: string[], options: ScopeOptions & EntryOptions): Promise<void> {
  return allowEntries(currentCaller(), parseEntries('allow', hosts, options), options);
}

export async function allowEntries(caller: Caller, items: Listed[], options: ScopeOptions): Promise<void> {
  const scope = scopeOf(options);
  const change = await saveChange(caller, decideAllow, items, scope);
  const sshHosts = items.flatMap(({ list, entry }) => (list === 'gitSsh' && parseEntry(entry)) || []);
  await pinNewHosts(caller, sshHosts);
  if (sshHosts.length > 0) caller.report.warn(SSH_CAVEAT);
  await enforce(caller, change);
  const where = extent(change, scope.expires);
  const allowed = change.outcomes
    .filter(({ beatenBy }) => beatenBy.length === 0)
    .map((outcome) => {
      const lifted = outcome.denials.length > 0 ? `, and took ${outcome.denials.join(', ')} out of egress.deny` : '';
      return `Allowed ${nameOf(outcome)}${where}${lifted}.`;
    });
  if (allowed.length > 0) print(allowed.join('\n'));
  conclude(caller, change);

  for (const warning of items.flatMap(({ list, entry }) => (list === 'allow' && breadthWarning(entry)) || [])) {
    caller.report.warn(warning);
  }
  const beaten = change.outcomes.filter(({ beatenBy }) => beatenBy.length > 0);
  if (beaten.length === 0) return;
  throw new LeaError(
    beaten
      .map((each) => `${nameOf(each)} is listed, but egress.deny has ${each.beatenBy.join(', ')}, which beats it.`)
      .join('\n'),
    `Allow that entry itself, without --for${scope.here ? ', and without --here if it is denied for all workspaces' : ''}. If a .lea.yaml denies it, take it out there and run lea trust. To see where it is: lea egress list`,
  );
}

async function deny(hosts: string[], options: ScopeOptions & EntryOptions): Promise<void> {
  const caller = currentCaller();
  const items = parseEntries('deny', hosts, options);
  const scope = scopeOf(options);
  if (scope.expires !== undefined && items.some(({ entry }) => entry === EVERY_NAME)) {
    throw new LeaError('* cannot be denied for a time.', 'Leave out --for, or name the hosts.', 'usage');
  }
  const isRule = items.some(({ list, write }) => write || list === 'rules');
  if (scope.expires !== undefined && isRule)
    throw new LeaError(
      'That cannot be taken away for a time.',
      'Leave out --for, or use: lea egress allow --read-only --for',
      'usage',
    );
  const change = await saveChange(caller, isRule ? decideRemoveRules : decideDeny, items, scope);
  await enforce(caller, change);
  const where = extent(change, scope.expires);
  const lines = change.outcomes.map((outcome) => {
    const what = `${nameOf(outcome)}${where}`;
    if (outcome.denials.length > 0) return `Denied ${what}: egress.deny now has ${outcome.denials.join(', ')}.`;
    if (outcome.write)
      return `${outcome.entry}${where} ${outcome.changed ? 'is now read-only' : 'was not open for writing'}.`;
    return outcome.changed ? `Removed ${what}.` : `Nothing to change: ${what} is not ${isRule ? 'a rule' : 'allowed'}.`;
  });
  print(lines.join('\n'));
  conclude(caller, change);
}

export function scopeOf(options: ScopeOptions) {
  const expires = options.for === undefined ? undefined : Date.now() + parseDuration('--for', options.for);
  // Naming a workspace and then changing all of them would open more than was meant.
  return { ...options, here: options.here || options.workspace !== undefined, expires };
}

function enforce(caller: Caller, { outcomes }: Change): Promise<void> {
  const what = outcomes.length > MOST_NAMED ? `${outcomes.length} entries` : outcomes.map(nameOf).join(', ');
  return applyEverywhere(caller.paths, `The change to ${what}`);
}

function conclude({ report }: Caller, { files, caveats }: Change): void {
  if (files.length > 0) print(`Saved in ${files.join(' and ')}.`);
  for (const caveat of caveats) report.warn(caveat);
}

function nameOf({ list, entry, write }: Outcome): string {
  if (write) return `every request to ${entry}`;
  if (list === 'rules') return entry.replace(/^read /, 'only reads from ');
  if (list === 'hostPorts') return `port ${entry} of the host`;
  if (list === 'gitSsh') return `SSH to ${entry}`;
  return list === 'internalHosts' ? `the internal host ${entry}` : entry;
}

function extent({ workspace }: Change, expires: number | undefined): string {
  return `${workspace ? ` in ${workspace}` : ''}${expires ? ` until ${new Date(expires).toISOString()}` : ''}`;
}
