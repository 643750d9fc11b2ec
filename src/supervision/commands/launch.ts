import { basename } from 'node:path';
import { PolicyRefusal } from '../../errors.ts';
import type { ToolCall } from '../../policy/commands/call.ts';
import type { EventResult } from '../../protocol/event-words.ts';
import { type Program, type RunOptions, startDirectory } from '../../sandbox/program.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { audit } from '../audit/record.ts';
import { currentStops } from '../estop/guard.ts';
import { checkHooked } from './hooked.ts';

const ANOTHER_LEVEL = 'With --autonomy full, the sandbox is the only limit.';
const ASK_AGAIN = 'Run it again, and answer in another terminal: lea approvals';

/** Judges what a launch is to run, before anything is started for it. Throws a `PolicyRefusal` if it may not. */
export async function superviseLaunch(
  caller: Caller,
  launch: Launch,
  program: Program,
  run: string,
  options: RunOptions & { signal: AbortSignal },
): Promise<void> {
  // The doctor's trial runs lea's own program, in a stand-in for the workspace.
  if (launch.overrides.standIn) return;
  const { settings } = launch.resolved;
  const frozen = currentStops(caller.paths).tools;
  const record = (action: string, result: EventResult, rule: string) =>
    audit(caller.paths, { sandbox: launch.files.id, type: 'command', actor: 'user', action, result, rule, run });

  if (program.kind !== 'command') {
    try {
      const warning = checkHooked(program, settings, frozen);
      if (warning) caller.report.warn(warning);
      return;
    } catch (error) {
      const name = program.kind === 'agent' ? (program.name ?? settings.agent) : 'shell';
      if (error instanceof PolicyRefusal) await record(name, 'refused', error.rule);
      throw error;
    }
  }

  const { command: argv, judgeAs } = program;
  // With nothing to refuse or count, a launch is spared the parser.
  if (settings.autonomy === 'full' && frozen.length === 0 && settings.commands.maxPerHour === null)
    return record(judgeAs?.tool ?? basename(argv[0] ?? ''), 'allowed', 'autonomy: full');

  const cwd = startDirectory(caller, launch.place.workspace, options);
  const call: ToolCall = judgeAs ?? { tool: 'run', cwd, kind: 'argv', argv };
  const [{ decideCommand }, { explainDecision }] = await Promise.all([
    import('./command.ts'),
    import('../../protocol/supervise.ts'),
  ]);
  const decision = await decideCommand(caller, launch, call, options.signal);
  await record(decision.summary, decision.allowed ? 'allowed' : 'refused', decision.rule);
  if (decision.allowed) return;
  const fix = decision.fix ?? (decision.code === 'command' ? ANOTHER_LEVEL : ASK_AGAIN);
  throw new PolicyRefusal(`Refused: ${explainDecision(decision)}`, fix, decision);
}
