// Writes the code caches of the large bundles, each by a Node with the options that it will be run with.
import { execFileSync } from 'node:child_process';
import { codeCachePath, makeCodeCache } from '../../src/system/code-cache.ts';
import { writeAtomic } from '../../src/system/files.ts';
import { FRUGAL_NODE } from '../../src/system/installation.ts';

const OPTIONS = { 'dist/cli.cjs': [], 'dist/monitor.cjs': FRUGAL_NODE };
const [, self = '', bundle] = process.argv;

if (bundle) writeAtomic(codeCachePath(bundle), makeCodeCache(bundle), { mode: 0o644 });
else {
  for (const [path, options] of Object.entries(OPTIONS)) {
    execFileSync(process.execPath, [...options, self, path], { env: {} });
    console.log(codeCachePath(path));
  }
}
