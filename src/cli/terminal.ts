import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { Transform, type TransformCallback } from 'node:stream';
import { isatty } from 'node:tty';
import type { AttachedRun } from '../monitor/client.ts';
import { ClipboardCensor } from '../policy/clipboard.ts';
import { DetachKey } from '../policy/detach-key.ts';
import { parseProcessStat } from '../policy/process-stat.ts';
import type { TerminalSize } from '../protocol/guest.ts';
import { ifPresent } from '../system/files.ts';

/** How long the first of the detach keys waits for the second. */
const SECOND_KEY_MS = 2_000;
/** For when no monitor is left to say which modes are on: the usual screen, cursor, mouse, keys and colours. */
const RESET = '\x1b[?1047l\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004;2026l\x1b[?1l\x1b>\x1b[<99u\x1b[>4m\x1b[m\r\n';

/**
 * A terminal merges a command's two outputs and rewrites its line ends, so a plain command gets one only when
 * nothing is redirected. An agent or a shell also gets one when only stderr is.
 */
export function wantsTerminal(interactive: boolean): boolean {
  return isatty(0) && isatty(1) && (interactive || isatty(2)) && !isBackgroundJob();
}

export function canAsk(): boolean {
  return isatty(0) && isatty(2);
}

/** A job in the background that changed the terminal's modes would be stopped for it. */
function isBackgroundJob(): boolean {
  const stat = ifPresent(() => readFileSync('/proc/self/stat', 'latin1')) ?? '';
  const { group, foreground } = parseProcessStat(stat);
  return foreground > 0 && foreground !== group;
}

export function terminalSize(): TerminalSize {
  const screen = process.stdout.isTTY ? process.stdout : process.stderr;
  return { columns: screen.columns || 80, rows: screen.rows || 24 };
}

/** What a terminal sends goes through this on its way into a sandbox: never the clipboard, nor the keys that detach. */
export class Keyboard extends Transform {
  /** Without it, those keys are like any others. */
  onDetach: (() => void) | undefined;
  readonly #censor = new ClipboardCensor();
  readonly #keys = new DetachKey();
  #timer: NodeJS.Timeout | undefined;

  override _transform(chunk: Buffer, _encoding: string, done: TransformCallback): void {
    const typed = this.#censor.pass(chunk);
    if (!this.onDetach) return done(null, typed);
    clearTimeout(this.#timer);
    const { bytes, isDetach } = this.#keys.pass(Buffer.from(typed));
    if (this.#keys.isHolding)
      this.#timer = setTimeout(() => this.writable && this.push(this.#keys.flush()), SECOND_KEY_MS).unref();
    done(null, bytes);
    if (isDetach) this.onDetach();
  }
}

/** Gives the user's terminal to a run: every key, its size, and Ctrl-Z. Gives the function that takes it back. */
export function holdTerminal(run: AttachedRun, keyboard: Keyboard): (how: { isTidy: boolean }) => void {
  const { stdin, stdout } = process;
  const resize = () => run.resize(terminalSize());
  const setRaw = (isRaw: boolean) => {
    stdin.setRawMode(isRaw);
    // Node's raw mode still turns LF into CR LF, which misplaces the cursor of full-screen programs.
    if (isRaw) spawnSync('/bin/stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'], env: {} });
  };
  stdin.on('error', () => {});
  setRaw(true);
  stdout.on('resize', resize);
  keyboard.onDetach = run.detach;
  run.onSuspended = (reset) => {
    stdout.write(reset);
    setRaw(false);
    suspendJob(() => setRaw(true));
    resize();
    run.resume();
  };
  return ({ isTidy }) => {
    if (!isTidy) stdout.write(RESET);
    stdout.off('resize', resize);
    setRaw(false);
  };
}

/** Stops this process and the rest of its job, as Ctrl-Z does. Where no shell could resume it, the kernel declines. */
function suspendJob(retakeTerminal: () => void): void {
  // In the background, retaking the terminal stops it again before any handler runs, so `kill %1` must need none.
  const handled = (['SIGTSTP', 'SIGTERM', 'SIGHUP'] as const).map((signal) => ({
    signal,
    listeners: process.listeners(signal),
  }));
  for (const { signal } of handled) process.removeAllListeners(signal);
  process.kill(0, 'SIGTSTP');
  retakeTerminal();
  for (const { signal, listeners } of handled) for (const listener of listeners) process.on(signal, listener);
}
