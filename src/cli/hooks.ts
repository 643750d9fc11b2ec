import type { Command } from 'commander';
import { LeaError } from '../errors.ts';
import { currentCaller } from './caller.ts';
import { optionsOf } from './grammar.ts';
import { LAUNCH_COMMANDS } from './root.ts';

/** What comes before the action of every command but a launch, whose monitor sees to such things. */
export async function beforeAction(program: Command, command: Command): Promise<void> {
  const isLaunch = (command.parent ?? program) === program && LAUNCH_COMMANDS.includes(command.name());
  if (isLaunch || isUnattended(command)) return;
  refuseInside();
  refuseStrayTask(program, command);
  await refuseUnknownTask(command);
  // An emergency stop must wait for nothing.
  if (command.name() === 'estop') return;
  try {
    await (await import('../sandbox/remote.ts')).collectAll(currentCaller());
    if (command.parent?.name() === 'config') return;
    await (await import('../supervision/runs/notices.ts')).reportEarlier(currentCaller());
  } catch {
    // lea's state cannot be found or listed. The command that follows says so, with its own exit code.
  }
}

/**
 * A sandbox that shows the host's programs shows lea too. There `lea egress allow` and `lea estop` would change files in
 * the sandbox's home, and report success. This is no guard: the host's settings are out of reach either way.
 */
function refuseInside(): void {
  const { LEA_SANDBOX, LEA_HOME } = process.env;
  if (!LEA_SANDBOX || LEA_HOME) return;
  throw new LeaError(
    `This is inside the sandbox ${LEA_SANDBOX}, from which lea's settings and sandboxes cannot be reached.`,
    'Run this command on the host, in another terminal.',
  );
}

/** `lea --task NAME undo` must not go on to act on the workspace. */
function refuseStrayTask(program: Command, command: Command): void {
  if (program.opts().task === undefined || command.options.some(({ long }) => long === '--task')) return;
  const takesName = /^tasks?$/.test(command.registeredArguments[0]?.name() ?? '');
  const fix = takesName ? `Run: lea ${command.name()} ${program.opts().task}` : 'Leave it out.';
  throw new LeaError(`lea ${command.name()} takes no --task.`, fix, 'usage');
}

/** After a slip, `lea stop --task NAME` would say that nothing was running. */
async function refuseUnknownTask(command: Command): Promise<void> {
  const { task, workspace } = optionsOf<{ task?: string; workspace?: string }>(command);
  if (task !== undefined && ['stop', 'logs', 'attach', 'forward'].includes(command.name()))
    (await import('../supervision/tasks/review.ts')).findTask(currentCaller(), task, {
      ...(workspace && { workspace }),
    });
}

/** Whether a shell, an editor or lea itself calls it, with nobody to read what it says. */
function isUnattended(command: Command): boolean {
  return /^(__|completion$|acp$)/.test(command.name());
}
