import type { CommandRules, Judgement, Resolve, Ruling, ToolCall } from './call.ts';
import { FULL_RULE, judgeUnrestricted, loggedName } from './call.ts';
import { judgeFrozen } from './frozen.ts';
import { readLine } from './line.ts';
import { assess } from './risk.ts';
import type { Reading, Step } from './steps.ts';
import { combine, listed, ruleOnRisk, superviseStep, unknownRefusal } from './supervise.ts';
import { isWrapper, readArgv } from './wrappers.ts';

export type { CommandRules, Judgement, Resolve, ToolCall } from './call.ts';

const MAX_SUMMARY = 200;
const MAX_PATHS = 10_000;

/** Decides on one call of a tool. Which paths it gives to `resolve` does not depend on the answers. */
export function judgeCall(call: ToolCall, rules: CommandRules, resolve: Resolve): Judgement {
  const unrestricted = judgeUnrestricted(call, rules);
  if (unrestricted) return unrestricted;
  const steps = stepsOf(call, rules);
  const ruling = judgeFrozen(call.tool, steps, rules.frozen) ?? rule(call, steps, rules, resolve);
  return { ...ruling, summary: summarise(call, steps) };
}

function rule(call: ToolCall, steps: Step[], rules: CommandRules, resolve: Resolve): Ruling {
  if (rules.autonomy === 'full') {
    return { outcome: 'allow', rule: FULL_RULE, acting: 'access' in call ? call.access !== 'read' : steps.some(acts) };
  }
  if (call.kind === 'other') {
    const isKnown = call.access === 'write' || listed(rules).includes(call.tool);
    return ruleOnRisk(call.tool, call.access === 'read' ? 'read' : isKnown ? 'low' : 'medium', rules);
  }
  if (steps.reduce((sum, step) => sum + pathCount(step), 0) > MAX_PATHS) return unknownRefusal('too many arguments');
  const rulings = steps.flatMap((step) => superviseStep(step, rules, resolve));
  if (call.kind === 'file' && call.access === 'write') rulings.push(ruleOnRisk(call.tool, 'low', rules));
  return combine(rulings);
}

function stepsOf(call: ToolCall, rules: CommandRules): Step[] {
  const cwds = [call.cwd];
  if (call.kind === 'other') return [];
  if (call.kind === 'file')
    return call.paths.map((text) => ({ kind: 'path', path: { text }, access: call.access, cwds }));
  // Under `full` a line may set these variables itself.
  const known = new Map(
    rules.autonomy === 'full'
      ? []
      : [
          ['HOME', rules.home],
          ['TMPDIR', rules.tmpdir],
        ],
  );
  const reading: Reading = { steps: [], cwds, depth: 0, known };
  try {
    if (call.kind === 'shell') readLine(call.line, reading);
    else
      readArgv(
        call.argv.map((text) => ({ text })),
        reading,
        readLine,
      );
  } catch {
    // Whether one of our bounds or the parser gave up, the rest of the line is unread.
    reading.steps.push({ kind: 'unknown', hides: 'commands', what: 'more text or nesting than lea reads' });
  }
  return reading.steps;
}

function pathCount(step: Step): number {
  return 'cwds' in step ? step.cwds.length * (step.kind === 'command' ? step.args.length + 1 : 1) : 0;
}

function acts(step: Step): boolean {
  if (step.kind === 'path') return step.access === 'write' && step.path.text !== '/dev/null';
  if (step.kind !== 'command') return step.kind === 'unknown' && step.hides === 'commands';
  return !isWrapper(step.program, step.args) && assess(step.program, step.args).risk !== 'read';
}

function summarise(call: ToolCall, steps: Step[]): string {
  const names = steps.flatMap((step) => {
    if (step.kind !== 'command') return [];
    const name = loggedName(step.program);
    return [assess(name, step.args).entry];
  });
  const paths = call.kind === 'file' ? call.paths.map((path) => path.replace(/\?.*/s, '')) : [];
  const summary = names.length > 0 ? [...new Set(names)].join(', ') : [call.tool, ...paths].join(' ');
  return summary.slice(0, MAX_SUMMARY).replace(/\p{C}/gu, '?');
}
