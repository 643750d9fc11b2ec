import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import { formatAuthority } from '../../policy/hosts.ts';
import { plainText } from '../../policy/text.ts';
import { EVENT_TYPES } from '../../protocol/event-words.ts';
import type { LogEvent } from '../../protocol/events.ts';
import type { AuditFilter } from '../../supervision/audit/filter.ts';
import { endOfAudit, followAudit, newestEvents, readAudit } from '../../supervision/audit/read.ts';
import { verifyAudit } from '../../supervision/audit/verify.ts';
import type { Fault } from '../../supervision/audit/verify-chain.ts';
import { currentCaller } from '../caller.ts';
import { parseSince } from '../duration.ts';
import { define, jsonOption, optionsOf } from '../grammar.ts';
import { print, printJson } from '../output.ts';

type ShowOptions = Omit<AuditFilter, 'since'> & { since?: string; follow?: boolean; json?: boolean };

const BACKLOG = 10;
const BATCH_CHARACTERS = 16 * 1024;
const PROBLEMS: Record<Fault['problem'], string> = {
  altered: 'this line was altered',
  removed: 'a line was removed here',
  'file-removed': 'this file was removed',
  'head-lost': 'the record of where this chain ends is missing or damaged',
  'chain-removed': 'this whole chain was removed',
};

export function register(program: Command): void {
  const audit = define(program, {
    usage: 'audit',
    summary: 'show what was run, reached, refused and changed',
    options: [
      new Option('--since <when>', 'only since a length of time ago, or a date: 1h, 2026-03-01'),
      new Option('--sandbox <id>', 'only this sandbox, as lea ls names it'),
      new Option('--type <type>', `only this type: ${EVENT_TYPES.join(', ')}`),
      new Option('--result <result>', 'only this result: allowed, refused, started, exited, changed, ...'),
      new Option('-f, --follow', 'go on printing events as they happen'),
      jsonOption(),
    ],
    examples: ['lea audit --since 1h', 'lea audit --follow --result refused', 'lea audit --type run --json'],
  }).action((options) => show(options));
  define(audit, {
    usage: 'verify',
    summary: 'check that no line was altered or removed',
    options: [jsonOption()],
    examples: ['lea audit verify'],
  }).action((_options, command) => verify(optionsOf(command)));
}

async function show({ since, follow, json, ...fields }: ShowOptions): Promise<void> {
  const { paths, report } = currentCaller();
  const filter = { ...fields, since: since === undefined ? undefined : parseSince(since, Date.now()) };
  const write = (events: Iterable<LogEvent>) => writeLines(events, json ? jsonLine : textLine);
  if (follow) {
    const after = since === undefined ? endOfAudit(paths) : {};
    await write(newestEvents(paths, filter, BACKLOG, after).events.reverse());
    for await (const event of followAudit(paths, filter, { signal: new AbortController().signal, after }))
      await write([event]);
  } else if ((await write(readAudit(paths, filter))) === 0 && !json) {
    report.note('no events match');
  }
}

function verify({ json }: { json?: boolean }): void {
  const { paths, report } = currentCaller();
  const verification = verifyAudit(paths);
  const { intact, lines, unchained, torn, faults } = verification;
  if (json) printJson(verification);
  for (const { file, line } of torn) report.note(`${file}:${line}: this line was cut short, as by a crash`);
  if (unchained > 0) report.note(`${unchained} lines are older than the chain and cannot be checked`);
  if (!intact) {
    const found = faults.map(({ file, line, problem }) => `${file}:${line}: ${PROBLEMS[problem]}`);
    throw new LeaError(
      `The audit log is not as it was written.\n${found.join('\n')}`,
      `Keep a copy of ${paths.state}, and do not rely on these chains from there on.`,
    );
  }
  if (!json) print(`The audit log is intact: ${lines} ${lines === 1 ? 'line' : 'lines'}.`);
}

/** Many lines to a write, since a write for each costs more than reading it did. Gives their number. */
async function writeLines(events: Iterable<LogEvent>, format: (event: LogEvent) => string): Promise<number> {
  let [count, batch] = [0, ''];
  const flush = async () => {
    if (!process.stdout.write(batch)) await once(process.stdout, 'drain');
    batch = '';
  };
  for (const event of events) {
    count++;
    batch += `${format(event)}\n`;
    if (batch.length >= BATCH_CHARACTERS) await flush();
  }
  if (batch) await flush();
  return count;
}

function textLine({ time, sandbox, type, actor, action, result, rule, exitCode, ...request }: LogEvent): string {
  const { host, port, method, path = '' } = request;
  const target = host !== undefined && port !== undefined ? `${formatAuthority({ host, port })}${path}` : host;
  const what = [
    type === 'egress' ? (method ?? action) : action,
    target,
    exitCode !== undefined && `code ${exitCode}`,
    rule && `(${rule})`,
  ].filter(Boolean);
  return plainText(
    [time, sandbox || '-', type.padEnd(8), actor.padEnd(7), result.padEnd(7), what.join(' ')].join('  '),
  );
}

/** JSON leaves direction marks and some controls as they are, and a terminal obeys them. */
function jsonLine(event: LogEvent): string {
  return JSON.stringify(event).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
