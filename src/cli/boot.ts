#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadBundle } from '../system/code-cache.ts';

const HELP_COLUMNS = 80;
const args = process.argv.slice(2);
const asksForHelp = args.some((word) => ['--help', '-h', 'help'].includes(word));

if (asksForHelp && args.length === 1 && (process.stdout.columns ?? HELP_COLUMNS) >= HELP_COLUMNS) {
  // The build has printed it from the commands' definitions, which take longer to load than Node does to start.
  process.stdout.on('error', () => {}).write(readFileSync(join(import.meta.dirname, 'help.txt')));
} else {
  const command = /^[a-z_][a-z_-]*$/.exec(args[0] ?? '')?.[0] ?? 'lea';
  loadBundle(join(import.meta.dirname, 'cli.cjs'), asksForHelp ? 'help' : command)(require, import.meta.dirname);
}
