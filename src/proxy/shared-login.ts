import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Renewal, Renewed } from '../policy/requests/renewals.ts';
import { deriveKey, seal, unseal } from '../protocol/cipher.ts';
import { namesIn, parseStored, readReplaceable, writeEvenIfFull } from '../system/files.ts';
import { tryLease } from './lease.ts';

/*
 * A login is known by the first of its refresh tokens that a proxy met. One file has its latest answer, and each later
 * token has a file that leads to that. A file's name and its key are both derived from a token, so only the holder of
 * one can find or read anything, and the oldest copy of a login is as near to the latest answer as the newest.
 */

const KEPT_MS = 365 * 24 * 3600 * 1000;
const POLL_MS = 50;

const fileSchema = z.object({ version: z.literal(1), sealed: z.string() });
const linkSchema = z.object({ login: z.string() });
const renewedSchema = z.object({ at: z.number(), answer: z.looseObject({ refresh_token: z.string() }) });

interface Place {
  path: string;
  key: Buffer;
}

/** What all proxies know of one login. Where the disk fails, they know nothing, and it is renewed as if alone. */
export class SharedLogin {
  readonly #directory: string;
  readonly #vendor: string;
  /** The secret from which the place of the latest answer is derived. */
  readonly #login: string;
  readonly #latest: Place;

  constructor(directory: string, { vendor, token }: Renewal) {
    this.#directory = directory;
    this.#vendor = vendor;
    this.#login = read(this.#placeOf('link', token), linkSchema)?.login ?? deriveKey(token, 'login').toString('hex');
    this.#latest = this.#placeOf('latest', this.#login);
  }

  /** Waits until no other renewal of it is under way, and gives the way to let go. Only the wait can be aborted. */
  async lock(signal: AbortSignal): Promise<() => void> {
    for (;;) {
      try {
        const release = tryLease(this.#latest.path);
        if (release) return release;
      } catch {
        return () => {};
      }
      await sleep(POLL_MS, undefined, { signal });
    }
  }

  latest(): Renewed | undefined {
    return read(this.#latest, renewedSchema);
  }

  keep(renewed: Renewed): void {
    // A link to an older answer would have a live token replaced by a spent one.
    if (write(this.#latest, renewed)) this.link(renewed);
    this.#forgetOld();
  }

  /** Before any client has the token, which would otherwise pass for another login's. */
  link({ answer }: Renewed): void {
    const place = this.#placeOf('link', answer.refresh_token);
    if (!read(place, linkSchema)) write(place, { login: this.#login });
  }

  #placeOf(kind: 'link' | 'latest', secret: string): Place {
    const derive = (use: string) => deriveKey(secret, `${this.#vendor} ${kind} ${use}`);
    return { path: join(this.#directory, `${derive('name').toString('hex')}.json`), key: derive('key') };
  }

  #forgetOld(): void {
    try {
      for (const path of namesIn(this.#directory).map((name) => join(this.#directory, name)))
        if (Date.now() - statSync(path).mtimeMs > KEPT_MS) rmSync(path);
    } catch {
      // The next renewal tries again.
    }
  }
}

function read<T>({ path, key }: Place, schema: z.ZodType<T>): T | undefined {
  try {
    return parseStored(unseal(key, 'renewal', readReplaceable(path, fileSchema)?.sealed ?? '') ?? '', schema);
  } catch {
    return undefined;
  }
}

function write({ path, key }: Place, value: object): boolean {
  const file: z.infer<typeof fileSchema> = { version: 1, sealed: seal(key, 'renewal', JSON.stringify(value)) };
  try {
    writeEvenIfFull(path, file, { durable: true });
    return true;
  } catch {
    return false;
  }
}
