import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { ifPresent, namesIn, readWithSpare, spareOf, writeWithSpare } from '../../system/files.ts';
import { findByArgument, isAlive, type ProcessIdentity, sendSignal } from '../../system/processes.ts';
import { waitUntil } from '../../system/waiting.ts';
import type { Presence } from '../backend.ts';

const processSchema = z.object({
  version: z.literal(1),
  pid: z.number().min(2),
  birth: z.string(),
  mark: z.string().optional(),
});
export const PROXY = 'proxy';

export interface Leader extends ProcessIdentity {
  /** An argument that only it and its children have, by which they are found if they outlive it. */
  mark?: string | undefined;
}

/** Notes a process that has been spawned, and that does nothing until this has returned. So a kill leaves no stray. */
export type Enrol = (leader: Leader) => void;

/** What an engine would remember: which processes make up each sandbox. Each leads a process group. */
export class Registry {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  directoryOf(id: string): string {
    const directory = join(this.#root, id);
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    return directory;
  }

  add(id: string, name: string, leader: Leader): void {
    const file: z.infer<typeof processSchema> = { version: 1, ...leader };
    writeWithSpare(join(this.directoryOf(id), `${name}.json`), file);
  }

  list(): Presence[] {
    return namesIn(this.#root).map((id) => ({ id, up: this.isUp(id) }));
  }

  isUp(id: string): boolean {
    const proxy = this.#read(id, PROXY);
    return proxy !== undefined && isAlive(proxy);
  }

  #guestsOf(id: string): string[] {
    const names = namesIn(join(this.#root, id)).flatMap((file) => /^(.*)\.json$/.exec(file)?.[1] ?? []);
    return names.filter((name) => name !== PROXY);
  }

  proxyOutput(id: string): string {
    return ifPresent(() => readFileSync(join(this.#root, id, 'proxy.log'), 'utf8'))?.slice(-2000) ?? '';
  }

  async kill(id: string, name: string): Promise<void> {
    const leader = this.#read(id, name);
    if (leader) {
      // Goes round again, since one can fork between the search and the signal.
      const doomed: ProcessIdentity[] = [leader];
      await waitUntil(() => {
        if (leader.mark) doomed.push(...findByArgument(leader.mark));
        const alive = doomed.filter(isAlive);
        for (const { pid } of alive) for (const target of [-pid, pid]) sendSignal(target, 'SIGKILL');
        return alive.length === 0;
      }, 10_000);
    }
    const file = join(this.#root, id, `${name}.json`);
    for (const copy of [file, spareOf(file)]) rmSync(copy, { force: true });
  }

  /** `clear` removes what else the sandbox has, once its processes are gone. */
  async remove(id: string, clear?: (directory: string) => Promise<void>): Promise<void> {
    await Promise.all([PROXY, ...this.#guestsOf(id)].map((name) => this.kill(id, name)));
    await clear?.(join(this.#root, id));
    rmSync(join(this.#root, id), { recursive: true, force: true });
  }

  #read(id: string, name: string): Leader | undefined {
    return readWithSpare(join(this.#root, id, `${name}.json`), processSchema);
  }
}
