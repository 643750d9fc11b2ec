#!/usr/bin/env node
// The entry of dist/lea.cjs, which holds only what a launch needs: Node reads all of a file before it runs any.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const HELP_COLUMNS = 80;
const args = process.argv.slice(2);
const asksForHelp = args.length === 1 && args.some((word) => ['--help', '-h', 'help'].includes(word));

if (asksForHelp && (process.stdout.columns ?? HELP_COLUMNS) >= HELP_COLUMNS) {
  // The build has printed it from the commands' definitions, which take longer to load than Node does to start.
  process.stdout.on('error', () => {}).write(readFileSync(join(import.meta.dirname, 'help.txt')));
} else {
  void dispatch();
}

async function dispatch(): Promise<void> {
  const { commandIn, createRoot, execute, fail, LAUNCH_COMMANDS } = await import('./root.ts');
  const program = createRoot();
  if (!LAUNCH_COMMANDS.includes(commandIn(program, args) ?? ''))
    return (await import('../system/code-cache.ts')).runBundle(join(import.meta.dirname, 'cli.cjs'));
  (await import('./commands/run.ts')).register(program);
  await execute(program).catch(fail);
}
