import { createHash, randomBytes } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

/** Decides who may use the server. Secrets are kept as digests, so that looking one up tells nothing by its time. */
export class Gate {
  readonly #hosts: string[];
  readonly #tokens = new Set<string>();
  readonly #sessions = new Set<string>();

  constructor(port: number) {
    // Browsers leave the default port out.
    this.#hosts = ['127.0.0.1', 'localhost'].map((name) => new URL(`http://${name}:${port}`).host);
  }

  /** A name that an attacker's DNS points here has the wrong Host, and another site's script has the wrong Origin. */
  isFromHere({ host = '', origin }: IncomingHttpHeaders): boolean {
    return (
      this.#hosts.includes(host) && (origin === undefined || this.#hosts.some((own) => origin === `http://${own}`))
    );
  }

  issueToken(): string {
    return issue(this.#tokens);
  }

  /** Gives the session that a page may go on with: a new one for a token, which that spends, or else its own. */
  admit({
    token = '',
    session = '',
  }: {
    token?: string | undefined;
    session?: string | undefined;
  }): string | undefined {
    const isNew = this.#tokens.delete(digestOf(token));
    if (this.#sessions.has(digestOf(session))) return session;
    return isNew ? issue(this.#sessions) : undefined;
  }
}

function issue(issued: Set<string>): string {
  const secret = randomBytes(32).toString('hex');
  issued.add(digestOf(secret));
  return secret;
}

function digestOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}
