import { mkdirSync, rmdirSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import * as z from 'zod';
import { codeOf } from '../../../errors.ts';
import { readWithSpare, writeWithSpare } from '../../../system/files.ts';
import { waitUntil } from '../../../system/waiting.ts';
import { type Amounts, controlFiles, type LimitName } from './amounts.ts';
import type { Means } from './means.ts';

const listSchema = z.object({ version: z.literal(1), paths: z.array(z.string()) });
const EMPTYING_MS = 5_000;

/** The cgroups that lea makes by hand for one sandbox. Each is noted first, so that any lea can remove it. */
export class Cgroups {
  readonly #name: string;
  readonly #list: string;

  constructor(name: string, directory: string) {
    this.#name = name;
    this.#list = join(directory, 'cgroups');
  }

  /** Gives the limits that now hold for the process. */
  async join(pid: number, means: Means & { kind: 'cgroup' }, amounts: Amounts): Promise<LimitName[]> {
    const path = join(means.parent, this.#name);
    const list: z.infer<typeof listSchema> = { version: 1, paths: [...new Set([...this.#paths(), path])] };
    writeWithSpare(this.#list, list);
    mkdirSync(path, { recursive: true });
    const held = means.holds.filter((name) => {
      const written = controlFiles(name, amounts[name], means.version).map(([file, value]) => set(path, file, value));
      return written[0];
    });
    // The kernel can take some milliseconds over it.
    await writeFile(join(path, 'cgroup.procs'), String(pid), { flag: 'r+' });
    return held;
  }

  /** Their processes have been killed, but may take a moment to go. */
  async remove(): Promise<void> {
    const own = this.#paths().filter((path) => basename(path) === this.#name);
    await waitUntil(() => own.every(isRemoved), EMPTYING_MS);
  }

  #paths(): string[] {
    return readWithSpare(this.#list, listSchema)?.paths ?? [];
  }
}

/** A kernel may be built without the file, and refuses a quota above the parent's. */
function set(path: string, file: string, value: string): boolean {
  try {
    writeFileSync(join(path, file), value, { flag: 'r+' });
    return true;
  } catch {
    return false;
  }
}

function isRemoved(path: string): boolean {
  try {
    rmdirSync(path);
    return true;
  } catch (error) {
    return codeOf(error) !== 'EBUSY';
  }
}
