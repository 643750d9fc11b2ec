import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { withLock } from '../../../src/system/lock.ts';

// A process for the lock's tests. It adds to a counter so slowly that any overlap loses a count.
const [counter = '', rounds, pause] = process.argv.slice(2);
for (let round = 0; round < Number(rounds); round++) {
  await withLock(`${counter}.lock`, async () => {
    const count = Number(readFileSync(counter, 'utf8'));
    process.stdout.write('held\n');
    await sleep(Number(pause));
    writeFileSync(counter, String(count + 1));
  });
}
