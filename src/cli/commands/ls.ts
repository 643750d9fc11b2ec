import type { Command } from 'commander';
import { listSandboxes, type SandboxSummary } from '../../sandbox/inventory.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'ls',
    summary: 'list sandboxes',
    details: 'A sandbox is running, idle or stopped, or unknown when the engine does not answer.',
    options: [
      jsonOption('a list of {id, workspace, task, backend, state, runs: [{id, program, started, detached, queued}]}'),
    ],
    examples: ['lea ls', 'lea ls --json'],
  }).action((options) => ls(options));
}

async function ls({ json }: { json?: boolean }): Promise<void> {
  const sandboxes = await listSandboxes(currentCaller());
  if (json) return printJson(sandboxes);
  if (sandboxes.length === 0) return print('No sandboxes yet. Start one in a project with: lea');
  const hasTasks = sandboxes.some(({ task }) => task !== null);
  const ifTasks = (cell: string) => (hasTasks ? [cell] : []);
  printTable(
    ['SANDBOX', 'STATE', 'RUNS', 'BACKEND', ...ifTasks('TASK'), 'WORKSPACE'],
    sandboxes.map(({ id, state, runs, backend, task, workspace }) => {
      return [id, state, runs.map(describeRun).join(', ') || '-', backend, ...ifTasks(task ?? '-'), workspace];
    }),
  );
}

function describeRun({ program, detached, queued }: SandboxSummary['runs'][number]): string {
  if (queued) return `${program} (queued)`;
  return detached ? `${program} (detached)` : program;
}
