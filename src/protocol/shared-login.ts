import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { answerFrom, type Renewal, type Renewed, renewedBy, type VendorAnswer } from '../policy/requests/renewals.ts';
import { namesIn, type Owner, parseStored, readReplaceable, writeEvenIfFull } from '../system/files.ts';
import { deriveKey, seal, unseal } from './cipher.ts';
import { tryLease } from './lease.ts';

/*
 * A login is known by the first of its refresh tokens that a proxy met. One file has its latest answer, and each later
 * token has a file that leads to that. A file's name and its key are both derived from a token, so only the holder of
 * one can find or read anything, and the oldest copy of a login is as near to the latest answer as the newest.
 */

/** Every copy of the login waits for the one call. */
export const RENEWAL_MS = 60_000;
const KEPT_MS = 365 * 24 * 3600 * 1000;
const POLL_MS = 50;

const fileSchema = z.object({ version: z.literal(1), sealed: z.string() });
const linkSchema = z.object({ login: z.string() });
const renewedSchema = z.object({ at: z.number(), answer: z.looseObject({ refresh_token: z.string() }) });

interface Place {
  path: string;
  key: Buffer;
}

/** What this machine's proxies and monitors know of one login. Where the disk fails, they know nothing, and it is renewed as if alone. */
export class SharedLogin {
  readonly #directory: string;
  readonly #renewal: Renewal;
  readonly #owner: Owner | undefined;
  /** The secret from which the place of the latest answer is derived. */
  readonly #login: string;
  readonly #latest: Place;

  /** `owner` is the proxies' user, where that is another. */
  constructor(directory: string, renewal: Renewal, owner?: Owner) {
    const { token } = renewal;
    this.#directory = directory;
    this.#renewal = renewal;
    this.#owner = owner;
    this.#login = read(this.#placeOf('link', token), linkSchema)?.login ?? deriveKey(token, 'login').toString('hex');
    this.#latest = this.#placeOf('latest', this.#login);
  }

  /** Answers with what another sandbox was given, or else spends the newest token. `waiting` aborts only the wait for a turn. */
  async renew(
    spend: (token: string, deadline: AbortSignal) => Promise<VendorAnswer>,
    waiting: AbortSignal,
  ): Promise<VendorAnswer> {
    const askedAt = Date.now();
    const release = await this.#lock(waiting);
    try {
      const latest = read(this.#latest, renewedSchema);
      const known = latest && answerFrom(latest, this.#renewal, { askedAt, now: Date.now() });
      if (known) {
        this.#link(latest);
        const headers = { 'content-type': 'application/json', 'cache-control': 'no-store' };
        return { status: 200, headers, text: JSON.stringify(known) };
      }
      const token = latest?.answer.refresh_token ?? this.#renewal.token;
      // It goes on without its client, since the answer has the only live token.
      const answer = await spend(token, AbortSignal.timeout(RENEWAL_MS));
      const renewed = answer.status === 200 ? renewedBy(answer.text, token, Date.now()) : undefined;
      if (!renewed) return answer;
      this.#keep(renewed);
      return { ...answer, text: JSON.stringify(renewed.answer) };
    } finally {
      release();
    }
  }

  /** Waits until no other renewal of it is under way, and gives the way to let go. */
  async #lock(signal: AbortSignal): Promise<() => void> {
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

  #keep(renewed: Renewed): void {
    // A link to an older answer would have a live token replaced by a spent one.
    if (write(this.#latest, renewed, this.#owner)) this.#link(renewed);
    this.#forgetOld();
  }

  /** Before any client has the token, which would otherwise pass for another login's. */
  #link({ answer }: Renewed): void {
    const place = this.#placeOf('link', answer.refresh_token);
    if (!read(place, linkSchema)) write(place, { login: this.#login }, this.#owner);
  }

  #placeOf(kind: 'link' | 'latest', secret: string): Place {
    const derive = (use: string) => deriveKey(secret, `${this.#renewal.vendor} ${kind} ${use}`);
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

function write({ path, key }: Place, value: object, owner: Owner | undefined): boolean {
  const file: z.infer<typeof fileSchema> = { version: 1, sealed: seal(key, 'renewal', JSON.stringify(value)) };
  try {
    writeEvenIfFull(path, file, { durable: true, owner });
    return true;
  } catch {
    return false;
  }
}
