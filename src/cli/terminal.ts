import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { Transform } from 'node:stream';
import { isatty } from 'node:tty';
import type { TerminalSize } from '../backends/backend.ts';
import { ClipboardCensor } from '../policy/clipboard.ts';
import { parseProcessStat } from '../policy/process-stat.ts';
import { ifPresent } from '../system/files.ts';

/**
 * A terminal merges a command's two outputs and rewrites its line ends, so a plain command gets one only when
 * nothing is redirected. An agent or a shell also gets one when only stderr is.
 */
export function wantsTerminal(interactive: boolean): boolean {
  return isatty(0) && isatty(1) && (interactive || isatty(2)) && !isBackgroundJob();
}

/** A job in the background that changed the terminal's modes would be stopped for it. */
function isBackgroundJob(): boolean {
  const stat = ifPresent(() => readFileSync('/proc/self/stat', 'latin1')) ?? '';
  const { group, foreground } = parseProcessStat(stat);
  return foreground > 0 && foreground !== group;
}

export function terminalSize(): TerminalSize {
  return { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}

/** Passes every key to the command, Ctrl-C too. Gives the function that undoes it. */
export function enterRawMode(): () => void {
  process.stdin.setRawMode(true);
  // Node's raw mode still turns LF into CR LF, which misplaces the cursor of full-screen programs.
  spawnSync('/bin/stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'], env: {} });
  return () => void process.stdin.on('error', () => {}).setRawMode(false);
}

/** What a terminal sends goes through this on its way into a sandbox. */
export function withoutClipboard(): Transform {
  const censor = new ClipboardCensor();
  return new Transform({ transform: (chunk, _encoding, done) => done(null, censor.pass(chunk)) });
}
