import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { knownSandboxes, writableBy } from '../sandbox/record.ts';
import type { Caller } from '../sandbox/target.ts';
import { spawnApart } from '../system/descriptors.ts';
import { writeAtomic } from '../system/files.ts';
import { findProgram } from '../system/programs.ts';

const KEPT_MS = 30_000;

/** Tells whether there was a program to open it with. The link goes in a private file, since arguments are public. */
export function openInBrowser({ env, paths }: Caller, link: string): boolean {
  const hostile = [paths.state, ...knownSandboxes(paths).flatMap(({ record }) => writableBy(record))];
  const opener = findProgram(process.platform === 'darwin' ? 'open' : 'xdg-open', env.PATH ?? '', hostile);
  if (!opener) return false;
  const page = join(paths.state, 'open.html');
  writeAtomic(page, `<!doctype html><title>lea</title><meta http-equiv="refresh" content="0; url=${link}">\n`);
  setTimeout(() => rmSync(page, { force: true }), KEPT_MS).unref();
  spawnApart(opener, [page], ['ignore', 'ignore', 'ignore'], { env })
    .on('error', () => {})
    .unref();
  return true;
}
