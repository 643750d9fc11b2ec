import { once } from 'node:events';
import { formatStop, listStops } from '../../policy/stops.ts';
import { describeState } from '../../policy/task-words.ts';
import { plainText } from '../../policy/text.ts';
import type { Caller } from '../../sandbox/target.ts';
import { endOfAudit, followAudit } from '../../supervision/audit/read.ts';
import { print } from '../output.ts';
import { type Overview, oversee } from './overview.ts';
import { everyTick } from './state.ts';
import { describeAttempt, isTraffic } from './traffic.ts';

interface Fact {
  begins?: string;
  ends?: string;
}

/** Prints a line for each thing that happens. It reads no input. */
export async function printLines(caller: Caller, signal: AbortSignal): Promise<void> {
  const after = endOfAudit(caller.paths);
  const overview = oversee(caller);
  const say = (time: string, text: string) => print(plainText(`${time}  ${text}`));
  let before: Overview | undefined;
  const look = () => {
    const now = overview();
    for (const text of changesBetween(before, now)) say(new Date().toISOString(), text);
    before = now;
  };
  const follow = async () => {
    for await (const event of followAudit(caller.paths, {}, { signal, after })) {
      if (!isTraffic(event)) continue;
      say(event.time, `${event.sandbox}  ${event.result} ${describeAttempt(event)} (${event.rule})`);
      if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain', { signal }).catch(() => {});
    }
  };
  await Promise.all([everyTick(signal, look), follow()]);
}

/** The first look tells what holds now, and leaves out the risky changes of runs that are over. */
export function changesBetween(before: Overview | undefined, after: Overview): string[] {
  const now = factsOf(before ? after : { ...after, risks: after.risks.filter(({ live }) => live) });
  const then = before ? factsOf(before) : new Map<string, Fact>();
  return [
    ...[...then].flatMap(([key, { ends }]) => (now.has(key) ? [] : (ends ?? []))),
    ...[...now].flatMap(([key, { begins }]) => (then.has(key) ? [] : (begins ?? []))),
  ];
}

function factsOf({ stops, sandboxes, approvals, risks, unchecked, tasks }: Overview): Map<string, Fact> {
  const facts = new Map<string, Fact>();
  for (const stop of listStops(stops).map(formatStop)) {
    facts.set(`stop ${stop}`, { begins: `-  emergency stop: ${stop}`, ends: `-  lifted: ${stop}` });
  }
  for (const { id, workspace, state, runs, problem } of sandboxes) {
    if (problem) facts.set(`problem ${id}`, { begins: `${id}  ${problem}` });
    if (state !== 'stopped')
      facts.set(`sandbox ${id}`, { begins: `${id}  up for ${workspace}`, ends: `${id}  stopped` });
    for (const { id: run, program, detached, queued } of runs) {
      if (queued) {
        facts.set(`queued ${id} ${run}`, { begins: `${id}  queued ${program}` });
        continue;
      }
      facts.set(`run ${id} ${run}`, { begins: `${id}  runs ${program}`, ends: `${id}  ended ${program}` });
      if (detached) facts.set(`detached ${id} ${run}`, { begins: `${id}  detached ${program}` });
    }
  }
  for (const task of tasks) {
    const { sandbox, name, run } = task;
    const state = describeState(task);
    facts.set(`task ${sandbox}`, { ends: `${sandbox}  task ${name}: dropped` });
    facts.set(`task ${sandbox} ${run} ${state}`, { begins: `${sandbox}  task ${name}: ${state}` });
  }
  for (const { id, sandbox, kind, subject } of approvals) {
    const begins = `${sandbox}  waits as ${id}: ${kind} ${subject}`;
    facts.set(`question ${id}`, { begins, ends: `${sandbox}  no longer waits as ${id}` });
  }
  for (const { sandbox, run, risks: found } of risks) {
    for (const { path, what } of found) {
      facts.set(`risk ${run} ${path} ${what}`, { begins: `${sandbox}  risky change ${path}: ${what}` });
    }
  }
  for (const { sandbox, reason } of unchecked) facts.set(`unchecked ${sandbox}`, { begins: `${sandbox}  ${reason}` });
  return facts;
}
