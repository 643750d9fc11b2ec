import type { Listed } from '../../config/list-edits.ts';
import type { Paths } from '../../config/paths.ts';
import { isWebPort } from '../../policy/entries.ts';
import { formatAuthority, normaliseHost, type Target } from '../../policy/hosts.ts';
import type { LogEvent } from '../../protocol/events.ts';
import { type Bookmark, readJournal } from '../../protocol/journal-reader.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import { parseRemedy, remedyCommands } from './remedy.ts';

/** The refusals of one host and port, for one cause. */
export interface Refused extends Target {
  code: string;
  reason: string;
  count: number;
  last: string;
  sandboxes: string[];
  remedy: Listed | undefined;
}

const SUMMARY_HOSTS = 8;
const SUMMARY_EVENTS = 5_000;

/** What every sandbox was refused, removed ones too. */
export function refusedSince(paths: Paths, since: number): Refused[] {
  function* events() {
    for (const files of allSandboxFiles(paths)) yield* readJournal(files.log, 'refusals', { since });
  }
  return tally(events());
}

/** The most frequent first. */
export function tally(events: Iterable<LogEvent>, limit = Number.POSITIVE_INFINITY): Refused[] {
  const groups: Refused[] = [];
  // Nested, since joining a key for each event would cost more than the rest together.
  const byHost = new Map<string, Map<number, Refused[]>>();
  let seen = 0;
  for (const { host, port, rule: code, reason = '', fix, time, sandbox } of events) {
    if (++seen > limit) break;
    if (host === undefined || port === undefined) continue;
    let group = byHost
      .get(host)
      ?.get(port)
      ?.find((each) => each.code === code);
    if (!group) {
      if (normaliseHost(host) !== host) continue;
      group = { host, port, code, reason, count: 0, last: time, sandboxes: [], remedy: parseRemedy(fix) };
      groups.push(group);
      const byPort = byHost.get(host) ?? new Map<number, Refused[]>();
      byHost.set(host, byPort.set(port, [...(byPort.get(port) ?? []), group]));
    }
    group.count++;
    if (time > group.last) group.last = time;
    if (!group.sandboxes.includes(sandbox)) group.sandboxes.push(sandbox);
  }
  return groups.sort((a, b) => b.count - a.count);
}

/** What to tell the user of the refusals after a bookmark: a few lines, however many there were. */
export function summariseRefusals(files: Pick<SandboxFiles, 'log'>, after: Bookmark): string[] {
  const refused = tally(readJournal(files.log, 'refusals', { after }), SUMMARY_EVENTS);
  if (refused.length === 0) return [];
  const shown = refused.slice(0, SUMMARY_HOSTS);
  const names = new Set(shown.map((each) => (isWebPort(each.port) ? each.host : formatAuthority(each))));
  const commands = remedyCommands(shown.flatMap(({ remedy }) => remedy ?? []));
  const isWhole = shown.length === refused.length && shown.every(({ remedy }) => remedy);
  return [
    `refused during this run: ${[...names].join(', ')}${shown.length < refused.length ? ' and more' : ''}`,
    ...commands.map((command) => `to allow: ${command}`),
    ...(isWhole ? [] : ['for each host and the reason: lea egress denied']),
  ];
}
