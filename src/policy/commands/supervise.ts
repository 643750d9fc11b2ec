import table from '../../../config/commands.json' with { type: 'json' };
import { type CommandRules, loggedName, programName, type Resolve, type Ruling, refusal } from './call.ts';
import { pathsIn } from './operands.ts';
import { judgePath } from './paths.ts';
import { assess, type Risk } from './risk.ts';
import type { Access, Arg, Step } from './steps.ts';
import { isWrapper } from './wrappers.ts';

/** Too many variables make some program run another for a list of those to be complete, so these are the safe ones. */
const HARMLESS_VARIABLE =
  /^(CI|DEBUG|PORT|TZ|LANG|LC_[A-Z]+|TERM|(NO|FORCE)_COLOR|NODE_ENV|RUST_(LOG|BACKTRACE)|CARGO_TERM_COLOR|GIT_TERMINAL_PROMPT|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)|(?!\w*path$)[a-z][a-z0-9]*)$/;
const HARMLESS_ASSIGNMENT = /^((GIT_)?PAGER=(cat)?|GIT_EDITOR=true)$/;

export function unknownRefusal(what: string): Ruling {
  return refusal('unknown', `What this does cannot be told: it holds ${what}.`, 'Write it as plain commands.');
}

/** The rulings on one step under `supervised` or `read-only`. It never stops early, so the paths asked for are fixed. */
export function superviseStep(step: Step, rules: CommandRules, resolve: Resolve): Ruling[] {
  const judge = (path: Arg, access: Access, cwds: string[]) =>
    cwds.flatMap((cwd) => judgePath(path, access, cwd, rules, resolve) ?? []);
  if (step.kind === 'unknown') return [unknownRefusal(step.what)];
  if (step.kind === 'variable') {
    if (HARMLESS_VARIABLE.test(step.name) || HARMLESS_ASSIGNMENT.test(`${step.name}=${step.value.text}`)) return [];
    return [
      refusal(
        'environment',
        `Setting ${loggedName(step.name)} could change what a program runs.`,
        'Leave it out, or set it under env.set.',
      ),
    ];
  }
  if (step.kind === 'path') {
    const acting = step.access === 'write' && step.path.text !== '/dev/null';
    return [...judge(step.path, step.access, step.cwds), { outcome: 'allow', rule: 'low risk', acting }];
  }
  if (isWrapper(step.program, step.args)) return [];

  const name = programName(step.program);
  const { entry, risk, operands, directory, unknown } = assess(name, step.args);
  if (risk === 'high')
    return [
      refusal('high risk', `${loggedName(name)} is a high-risk command.`, 'Run it yourself, or use autonomy: full.'),
    ];
  const isListed = [...table.builtins, ...listed(rules)].some((each) => each === name || each === entry);
  if (!isListed && !step.fetched) {
    return [
      refusal(
        'commands.allow',
        `${loggedName(name)} is not a listed command.`,
        'Add it to commands.allow, as it is written in the line.',
      ),
    ];
  }
  if (unknown) return [unknownRefusal(unknown)];
  const cwds = directory
    ? step.cwds.map((cwd) =>
        /^[/~]/.test(directory.text) ? directory.text.replace(/^~/, () => rules.home) : `${cwd}/${directory.text}`,
      )
    : step.cwds;
  return [
    isListed ? ruleOnRisk(entry, risk, rules) : ruleOnRisk(`npm exec ${name}`, 'medium', rules),
    ...(directory ? judge(directory, 'read', step.cwds) : []),
    // A program with no arguments still works on the directory that it is in.
    ...(name === 'cd' || table.pathless.includes(name) ? [] : judge({ text: '.' }, 'read', cwds)),
    ...pathsIn(name, operands).flatMap(({ path, access }) => judge(path, access, cwds)),
  ];
}

export function listed({ allow }: CommandRules): string[] {
  return allow.flatMap((name) => (name === 'default' ? table.default : [name]));
}

export function ruleOnRisk(entry: string, risk: Exclude<Risk, 'high'>, rules: CommandRules): Ruling {
  if (risk === 'read') return { outcome: 'allow', rule: 'low risk', acting: false };
  if (rules.autonomy === 'read-only') {
    return refusal(
      'autonomy: read-only',
      'Only commands that read are run.',
      'Use autonomy: supervised to make changes.',
    );
  }
  if (risk === 'low') return { outcome: 'allow', rule: 'low risk', acting: true };
  if (rules.approved.includes(entry)) return { outcome: 'allow', rule: 'approved', acting: true };
  return { outcome: 'ask', rule: 'medium risk', entries: [entry] };
}

/** The strictest ruling decides. */
export function combine(rulings: Ruling[]): Ruling {
  const refused = rulings.find((ruling) => ruling.outcome === 'refuse');
  if (refused) return refused;
  const entries = new Set(rulings.flatMap((ruling) => (ruling.outcome === 'ask' ? ruling.entries : [])));
  if (entries.size > 0) return { outcome: 'ask', rule: 'medium risk', entries: [...entries] };
  const acting = rulings.some((ruling) => ruling.outcome === 'allow' && ruling.acting);
  return { outcome: 'allow', rule: rulings.some(({ rule }) => rule === 'approved') ? 'approved' : 'low risk', acting };
}
