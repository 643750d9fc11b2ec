import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { LeaError } from '../errors.ts';
import { KEY_BYTES, newKey, seal, unseal } from '../protocol/cipher.ts';
import { ifPresent, readStored, writeAtomic, writeStored } from '../system/files.ts';
import { withLock } from '../system/lock.ts';

const fileSchema = z.object({
  version: z.literal(1),
  entries: z.record(z.string(), z.object({ sealed: z.string(), updated: z.string() })),
});

type Entries = z.infer<typeof fileSchema>['entries'];

export type StoredSecrets = ReadonlyMap<string, string>;

/** The user's secrets, each encrypted apart. Every read checks them all, so damage is never written over. */
export class SecretStore {
  readonly #directory: string;
  readonly #file: string;
  readonly #keyFile: string;
  readonly #lock: string;

  constructor(state: string) {
    this.#directory = join(state, 'keys');
    this.#file = join(this.#directory, 'store.json');
    this.#keyFile = join(this.#directory, 'store.key');
    this.#lock = join(state, 'locks', 'keys');
  }

  read(): StoredSecrets {
    return this.#open().secrets;
  }

  list(): { name: string; updated: string }[] {
    return Object.entries(this.#open().entries).map(([name, { updated }]) => ({ name, updated }));
  }

  set(name: string, secret: string): Promise<void> {
    return withLock(this.#lock, () => {
      const { entries, key = this.#createKey() } = this.#open();
      this.#write({ ...entries, [name]: { sealed: seal(key, name, secret), updated: new Date().toISOString() } });
    });
  }

  /** Tells whether it was there. */
  remove(name: string): Promise<boolean> {
    return withLock(this.#lock, () => {
      const { entries, secrets } = this.#open();
      if (secrets.has(name))
        this.#write(Object.fromEntries(Object.entries(entries).filter(([other]) => other !== name)));
      return secrets.has(name);
    });
  }

  #open(): { entries: Entries; key: Buffer | undefined; secrets: Map<string, string> } {
    const fix = `Restore ${this.#directory} from a backup, or delete it and set each key again.`;
    const entries = readStored(this.#file, fileSchema, fix)?.entries ?? {};
    const key = ifPresent(() => readFileSync(this.#keyFile));
    if (key && key.length !== KEY_BYTES) throw new LeaError(`${this.#keyFile} is damaged.`, fix);
    const secrets = Object.entries(entries).map(([name, { sealed }]): [string, string] => {
      const secret = key && unseal(key, name, sealed);
      if (secret !== undefined) return [name, secret];
      const cause = key ? `${this.#file} or ${this.#keyFile} is damaged` : `${this.#keyFile} is missing`;
      throw new LeaError(`The stored key ${name} cannot be read: ${cause}.`, fix);
    });
    return { entries, key, secrets: new Map(secrets) };
  }

  #createKey(): Buffer {
    const key = newKey();
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    writeAtomic(this.#keyFile, key, { durable: true });
    return key;
  }

  #write(entries: Entries): void {
    const file: z.infer<typeof fileSchema> = { version: 1, entries };
    writeStored(this.#file, file, { durable: true });
  }
}
