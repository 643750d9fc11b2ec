// Each snapshot is taken in a new process with a monitor's options, as in a cold launch, and timed from within it.
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { FRUGAL_NODE } from '../../dist/host.js';
import { makeRepository } from './repository.mjs';
import { median } from './rounds.mjs';

const FILES = 50_000;
const ROUNDS = 9;
const FIRST_ROUNDS = 3;
const SNAPSHOT = `
  import { SnapshotStore } from './src/workspace/snapshots/store.ts';
  const start = performance.now();
  const store = new SnapshotStore(process.argv[2], process.cwd());
  const about = { id: Date.now().toString(16), before: 'run', program: 'bench' };
  const take = async () => store.add(await store.scan({ limit: 2 ** 31, scratch: [] }), about);
  store.locked(take).then(() => console.log(performance.now() - start));
`;

export async function* snapshots() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'lea-bench-')));
  try {
    const program = join(root, 'snapshot.cjs');
    const stdin = { contents: SNAPSHOT, resolveDir: fileURLToPath(new URL('../..', import.meta.url)) };
    await build({ stdin, bundle: true, platform: 'node', outfile: program });
    const [small, large] = [FILES / 5, FILES].map((files) => makeRepository(join(root, `${files}`), files));
    // Both lea and git read a file again until it is a moment old.
    await sleep(2_100);
    const snapshot = (run, store) => Number(run(process.execPath, ...FRUGAL_NODE, program, join(root, store)));
    const gitStatus = () => {
      const start = performance.now();
      large('git', 'status');
      return performance.now() - start;
    };

    const first = (run, name) => median(Array.from({ length: FIRST_ROUNDS }, (_, at) => snapshot(run, `${name}${at}`)));
    const peer = { name: 'five times that of 10,000', value: 5 * first(small, 'small') };
    yield { what: 'A first snapshot of 50,000 files', unit: 'ms', lea: first(large, 'large'), peer, atMost: 1 };

    gitStatus();
    const rounds = Array.from({ length: ROUNDS }, () => [snapshot(large, 'large0'), gitStatus()]);
    const [lea, value] = [0, 1].map((column) => median(rounds.map((round) => round[column])));
    yield { what: 'A repeated one', unit: 'ms', lea, peer: { name: '`git status`', value }, atMost: 2 };
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}
