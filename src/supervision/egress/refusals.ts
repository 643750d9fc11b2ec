import type { Listed } from '../../config/list-edits.ts';
import type { Paths } from '../../config/paths.ts';
import { isWebPort } from '../../policy/entries.ts';
import { formatAuthority, normaliseHost, type Target } from '../../policy/hosts.ts';
import { plainText } from '../../policy/text.ts';
import { isOfRequest, type RefusalCode } from '../../policy/verdict.ts';
import type { LogEvent } from '../../protocol/events.ts';
import { type Bookmark, readJournal } from '../../protocol/journal-reader.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import { parseRemedy, remedyCommands } from './remedy.ts';

/** The refusals of one host and port, or of one request, for one cause. */
export interface Refused extends Target {
  method: string | null;
  path: string | null;
  code: string;
  reason: string;
  count: number;
  last: string;
  sandboxes: string[];
  remedy: Listed | undefined;
  /** A command that allows it other than by an entry for its own host. */
  advice: string | undefined;
}

const ADVICE =
  /^lea (logins confirm|github (login|allow \w[\w.-]*\/[\w.-]+)|egress allow \w[\w-]*\.[\w.-]+ --read-only)$/;
/** For these, there is no command, or one that opens far more than the better cure. */
const EXPLAINED: string[] = ['authority', 'hang-up', 'certificate', 'credential', 'forwarded'] satisfies RefusalCode[];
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
  const byHost = new Map<string, Map<number, Map<string, Refused>>>();
  let seen = 0;
  for (const event of events) {
    const { host, port, rule: code, reason = '', fix, time, sandbox } = event;
    if (++seen > limit) break;
    if (host === undefined || port === undefined) continue;
    const { method = null, path = null } = isOfRequest(code, fix) ? event : {};
    const cause = method ? `${code} ${method} ${path}` : code;
    let group = byHost.get(host)?.get(port)?.get(cause);
    if (!group) {
      if (normaliseHost(host) !== host) continue;
      const cure = { remedy: parseRemedy(fix), advice: ADVICE.exec(fix ?? '')?.[0] };
      group = { host, port, method, path, code, reason, count: 0, last: time, sandboxes: [], ...cure };
      groups.push(group);
      const byPort = byHost.get(host) ?? new Map<number, Map<string, Refused>>();
      byHost.set(host, byPort.set(port, (byPort.get(port) ?? new Map()).set(cause, group)));
    }
    group.count++;
    if (time > group.last) group.last = time;
    if (!group.sandboxes.includes(sandbox)) group.sandboxes.push(sandbox);
  }
  return groups.sort((a, b) => b.count - a.count);
}

export function nameOf(refused: Refused, target = formatAuthority(refused)): string {
  return plainText(refused.method ? `${refused.method} ${target}${refused.path ?? ''}` : target);
}

/** Codex tries a WebSocket at each start, and then goes on over HTTP. npm may end while it checks for an update. */
function isNews({ code, count }: Refused): boolean {
  return code === 'hang-up' ? count > 1 : code !== 'websocket';
}

/** What to tell the user of the refusals after a bookmark: a few lines, however many there were. */
export function summariseRefusals(files: Pick<SandboxFiles, 'log'>, after: Bookmark): string[] {
  const refused = tally(readJournal(files.log, 'refusals', { after }), SUMMARY_EVENTS).filter(isNews);
  if (refused.length === 0) return [];
  const shown = refused.slice(0, SUMMARY_HOSTS);
  const names = new Set(shown.map((each) => nameOf(each, isWebPort(each.port) ? each.host : undefined)));
  const advised = new Set(shown.flatMap(({ advice }) => advice ?? []));
  const commands = [...remedyCommands(shown.flatMap(({ remedy }) => remedy ?? [])), ...advised];
  const isWhole = shown.length === refused.length && shown.every(({ remedy, advice }) => remedy ?? advice);
  const reasons = shown.filter(({ code }) => EXPLAINED.includes(code));
  return [
    `refused during this run: ${[...names].join(', ')}${shown.length < refused.length ? ' and more' : ''}`,
    ...new Set(reasons.map(({ host, reason }) => `${host}: ${plainText(reason)}`)),
    ...commands.map((command) => `to allow: ${command}`),
    ...(isWhole ? [] : ['for each host and the reason: lea egress denied']),
  ];
}
