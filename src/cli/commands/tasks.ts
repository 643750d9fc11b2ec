import type { Command } from 'commander';
import { describeState } from '../../policy/task-words.ts';
import { shellWord, some } from '../../policy/text.ts';
import type { TaskStatus } from '../../protocol/task-status.ts';
import { findWorkspace } from '../../sandbox/identity.ts';
import type { SandboxOptions } from '../../sandbox/target.ts';
import { listTasks, orphanedTasks } from '../../supervision/tasks/list.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1_000 };

export function register(program: Command): void {
  define(program, {
    usage: 'tasks',
    summary: "list this workspace's tasks",
    options: [jsonOption(), ...placeOptions()],
    examples: ['lea tasks', 'lea tasks --json'],
  }).action((_options, self) => tasks(optionsOf(self)));
}

async function tasks(options: SandboxOptions & { json?: boolean }): Promise<void> {
  const caller = currentCaller();
  const all = await listTasks(caller, findWorkspace(caller, options.workspace));
  if (options.json) return printJson(all);
  for (const { workspace, name, copy } of all.length === 0 ? orphanedTasks(caller.paths) : []) {
    const drop = `lea drop ${name} --workspace ${shellWord(workspace)}`;
    caller.report.note(
      `${workspace} is gone, and has the task ${name}. Move it back, or take its files from ${copy} and run: ${drop}`,
    );
  }
  if (all.length === 0) return print('No tasks here. Start one with: lea --task NAME claude');
  printTable(['TASK', 'STATE', 'AGE', 'FILES', 'LINES', 'TOKENS', 'APPLIES'], all.map(rowOf));
  for (const { name, problem } of all) if (problem) caller.report.warn(`${name}: ${problem}`);
}

function rowOf(task: TaskStatus): string[] {
  const { name, created, tokens, changes } = task;
  const stands = describeState(task);
  const age = Date.now() - Date.parse(created);
  const [unit, length] = Object.entries(UNITS).find(([, ms]) => age >= ms) ?? ['s', UNITS.s];
  const [files, lines] = changes ? [`${changes.files}`, `+${changes.added} -${changes.removed}`] : ['?', '?'];
  return [name, stands, `${Math.floor(age / length)}${unit}`, files, lines, `${tokens}`, outlookOf(changes)];
}

function outlookOf(changes: TaskStatus['changes']): string {
  if (!changes) return '?';
  if (changes.conflicts.length > 0) return `conflicts in ${some(changes.conflicts, 2)}`;
  return changes.files > 0 ? 'cleanly' : 'nothing to apply';
}
