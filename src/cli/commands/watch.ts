import { constants } from 'node:os';
import type { Command } from 'commander';
import { currentCaller } from '../caller.ts';
import { define } from '../grammar.ts';
import { wantsTerminal } from '../terminal.ts';
import { LiveView } from '../watch/live.ts';
import { printLines } from '../watch/plain.ts';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

export function register(program: Command): void {
  define(program, {
    usage: 'watch',
    summary: 'follow every sandbox in this terminal, and answer what waits',
    examples: ['lea watch'],
  }).action(watch);
}

async function watch(): Promise<void> {
  const caller = currentCaller();
  const ending = new AbortController();
  for (const signal of ENDING_SIGNALS) {
    process.once(signal, () => {
      process.exitCode = 128 + constants.signals[signal];
      ending.abort();
    });
  }
  // The reader has gone, as `head` does.
  process.stdout.once('error', () => ending.abort());
  try {
    if (wantsTerminal(true) && caller.env.TERM !== 'dumb') await new LiveView(caller, ending).run();
    else await printLines(caller, ending.signal);
  } finally {
    ending.abort();
  }
}
