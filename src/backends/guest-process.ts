import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isAlive, type ProcessIdentity } from '../system/processes.ts';

/** The init and the guest. */
export const RESIDENT_PROCESSES = 2;
const OUTPUT_CHARACTERS = 2_000;
const LAST_WORDS_MS = 100;

/** Counts the processes of a sandbox in the /proc of one of them. Undefined where that cannot be read. */
export function countProcesses(member: ProcessIdentity): number | undefined {
  try {
    const count = readdirSync(`/proc/${member.pid}/root/proc`).filter((name) => /^\d+$/.test(name)).length;
    // Asked afterwards, since the id may have gone to another process meanwhile.
    return isAlive(member) && count > 0 ? count : undefined;
  } catch {
    return undefined;
  }
}

/** The end of what a guest says on stderr. */
export class GuestOutput {
  #text = '';

  add(chunk: Buffer): void {
    this.#text = `${this.#text}${chunk}`.slice(-OUTPUT_CHARACTERS);
  }

  /** The reason for a failure can arrive just behind the end of stdout. */
  async read(ended: Promise<unknown>): Promise<string> {
    await Promise.race([ended, sleep(LAST_WORDS_MS)]);
    return this.#text;
  }
}
