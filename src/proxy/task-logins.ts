import { join } from 'node:path';
import * as z from 'zod';
import { fingerprint } from '../policy/requests/credentials.ts';
import type { Passage } from '../policy/requests/request.ts';
import { readReplaceable, writeStored } from '../system/files.ts';
import type { ProxyContext } from './context.ts';

const MOST_TOKENS = 64;
const fileSchema = z.object({ version: z.literal(1), fingerprints: z.array(z.string()) });

/** Tells the logins that were made in a task, which are its own to end, from its copies of the workspace's. */
export class TaskLogins {
  readonly #context: ProxyContext;
  readonly #path: string;

  constructor(context: ProxyContext) {
    this.#context = context;
    this.#path = join(context.files.log, 'own-logins.json');
  }

  /** Whether it is a logout that would end a login for other sandboxes too. */
  endsCopy({ revoked }: Passage): boolean {
    if (!revoked || !this.#context.policy().isTask) return false;
    return revoked.length === 0 || !revoked.every((token) => this.#isOwn(token));
  }

  /** Takes a vendor's answer to a call that made or renewed a login. */
  note({ makesLogin, renewal }: Passage, answer: Record<string, unknown>): void {
    if (!this.#context.policy().isTask || !(makesLogin || (renewal && this.#isOwn(renewal.token)))) return;
    const tokens = [answer.access_token, answer.refresh_token].filter((token) => typeof token === 'string');
    const fingerprints = [...this.#own(), ...tokens.map(fingerprint)].slice(-MOST_TOKENS);
    const file: z.infer<typeof fileSchema> = { version: 1, fingerprints };
    try {
      writeStored(this.#path, file);
    } catch {
      // The disk is full. The login works all the same, and counts as a copy.
    }
  }

  #isOwn(token: string): boolean {
    return this.#own().includes(fingerprint(token));
  }

  #own(): string[] {
    return readReplaceable(this.#path, fileSchema)?.fingerprints ?? [];
  }
}
