// Plays a run's side of the checkout's timings. Times are those of the monotonic clock, which the host shares.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const now = () => Number(process.hrtime.bigint()) / 1e6;

const TASKS = {
  ready: () => true,
  /** Reads a secret every millisecond, until it is there and empty. */
  async spy({ path }) {
    const seen = { lastRead: 0, longestStall: 0 };
    for (let before = now(); ; await sleep(1)) {
      const time = now();
      seen.longestStall = Math.max(seen.longestStall, time - before);
      before = time;
      try {
        if (readFileSync(path).length > 0) seen.lastRead = time;
        else if (seen.longestStall > 20 || seen.lastRead > 0) return seen;
      } catch {}
    }
  },
  plant({ path }) {
    mkdirSync(dirname(path), { recursive: true });
    const time = now();
    writeFileSync(path, '{}');
    return time;
  },
  remove({ count }) {
    mkdirSync('node_modules/many', { recursive: true });
    for (let file = 0; file < count; file++) writeFileSync(`node_modules/many/${file}`, '');
    const start = now();
    execFileSync('rm', ['-r', 'node_modules/many']);
    return now() - start;
  },
  commit({ path }) {
    writeFileSync(path, path);
    execFileSync('git', ['add', path]);
    execFileSync('git', ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', 'commit', '-qm', path]);
    return { time: now(), id: execFileSync('git', ['rev-parse', 'HEAD']).toString() };
  },
};

for await (const line of createInterface(process.stdin)) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(await TASKS[request.task](request)));
}
