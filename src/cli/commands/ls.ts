import type { Command } from 'commander';
import { listSandboxes } from '../../sandbox/inventory.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'ls',
    summary: 'list sandboxes',
    options: [jsonOption()],
    examples: ['lea ls', 'lea ls --json'],
  }).action((options) => ls(options));
}

async function ls({ json }: { json?: boolean }): Promise<void> {
  const sandboxes = await listSandboxes(currentCaller());
  if (json) return printJson(sandboxes);
  if (sandboxes.length === 0) return print('No sandboxes yet. Start one in a project with: lea');
  printTable(
    ['SANDBOX', 'STATE', 'RUNS', 'BACKEND', 'WORKSPACE'],
    sandboxes.map(({ id, state, runs, backend, workspace }) => {
      return [
        id,
        state,
        runs.map(({ program, detached }) => (detached ? `${program} (detached)` : program)).join(', ') || '-',
        backend,
        workspace,
      ];
    }),
  );
}
