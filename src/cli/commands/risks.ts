import { setPriority } from 'node:os';
import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { sandboxFiles } from '../../sandbox/identity.ts';
import { checkInBackground } from '../../supervision/risks/check.ts';

const LOWEST_PRIORITY = 19;

export function register(program: Command): void {
  program.command('__check-risks <paths> <sandbox> <run>', { hidden: true }).action(finishCheck);
}

/** What a monitor starts when a workspace is too large for a short command to wait for. */
async function finishCheck(paths: string, id: string, run: string): Promise<void> {
  setPriority(LOWEST_PRIORITY);
  await text(process.stdin);
  checkInBackground(sandboxFiles(JSON.parse(paths), id), run);
}
