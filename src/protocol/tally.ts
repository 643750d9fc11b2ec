import { join } from 'node:path';
import * as z from 'zod';
import { readStored, writeStored } from '../system/files.ts';
import type { SharedFiles } from './layout.ts';

const HOUR_MS = 3_600_000;
const tallySchema = z.object({ version: z.literal(1), times: z.array(z.number()) });

type Directories = Pick<SharedFiles, 'control' | 'log'>;

/** The acting commands of the last hour. The host counts in `control`, the proxy in `log`, and each reads both. */
export class Tally {
  readonly #files: Directories;
  readonly #own: keyof Directories;

  constructor(files: Directories, own: keyof Directories) {
    this.#files = files;
    this.#own = own;
  }

  /** How long until there is room for another. */
  waitMs(most: number, now: number): number {
    const times = [...this.#read('control', now), ...this.#read('log', now)].sort((a, b) => b - a);
    return times.length < most ? 0 : (times[most - 1] ?? Number.POSITIVE_INFINITY) + HOUR_MS - now;
  }

  add(now: number): void {
    const file: z.infer<typeof tallySchema> = { version: 1, times: [...this.#read(this.#own, now), now] };
    // Root's proxy is another user, and the directory keeps everyone else out.
    writeStored(this.#path(this.#own), file, { mode: 0o644 });
  }

  #read(side: keyof Directories, now: number): number[] {
    const times = readStored(this.#path(side), tallySchema, 'Delete it, and the count starts again.')?.times ?? [];
    // What a clock that was far ahead has left must not count until that time comes.
    return times.filter((time) => Math.abs(now - time) < HOUR_MS);
  }

  #path(side: keyof Directories): string {
    return join(this.#files[side], 'commands.json');
  }
}
