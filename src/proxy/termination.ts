import type { Duplex } from 'node:stream';
import { createServer, type Server, type TLSSocket } from 'node:tls';
import { codeOf } from '../errors.ts';
import { commandToOpen } from '../policy/egress.ts';
import { formatAuthority, type Target } from '../policy/hosts.ts';
import { decideTunnel } from '../policy/requests/decide.ts';
import { TRUST } from '../policy/trust.ts';
import { refuse } from '../policy/verdict.ts';
import { AUTHORITY_KEY } from '../protocol/policy.ts';
import type { ProxyContext } from './context.ts';
import { Recent } from './recent.ts';

const MOST_HOSTS = 256;
/** Clients open spare connections and drop them. Beside one that has just worked, that is no sign of distrust. */
const TRUSTED_MS = 5_000;

/** Answers a client's TLS in a host's name, with a certificate from the sandbox's own authority. */
export class Termination {
  readonly #context: ProxyContext;
  readonly #serve: (client: TLSSocket, target: Target) => void;
  readonly #servers = new Recent<Promise<Server>>(MOST_HOSTS);

  constructor(context: ProxyContext, serve: (client: TLSSocket, target: Target) => void) {
    this.#context = context;
    this.#serve = serve;
  }

  async accept(client: Duplex, target: Target): Promise<void> {
    const server = await this.#servers.obtain(formatAuthority(target), () => this.#serverFor(target));
    if (!client.destroyed) server.emit('connection', client);
  }

  async #serverFor(target: Target): Promise<Server> {
    const { policy, limits } = this.#context;
    const { certificateFor } = await import('../protocol/authority.ts');
    const { authority, secrets } = policy();
    const { certificate, key } = certificateFor(target.host, {
      certificate: authority,
      key: secrets[AUTHORITY_KEY] ?? '',
    });
    let lastWorked = Number.NEGATIVE_INFINITY;
    return createServer({
      cert: certificate,
      key,
      ALPNProtocols: ['h2', 'http/1.1'],
      handshakeTimeout: limits.handshakeMs,
    })
      .on('secureConnection', (client) => {
        lastWorked = performance.now();
        this.#serve(client, target);
      })
      .on('tlsClientError', (error, client) => {
        client.destroy();
        // Node's clients hang up without a word.
        const isDoubtful = codeOf(error) === 'ECONNRESET' && performance.now() - lastWorked < TRUSTED_MS;
        if (!isDoubtful) this.#diagnose(target);
      });
  }

  /** The client has gone, so only the log can say why. */
  #diagnose(target: Target): void {
    const { policy, handouts, record } = this.#context;
    const verdict = decideTunnel(target, policy(), handouts);
    const reason = `a program refused the sandbox's certificate authority, or could not agree on TLS; have it trust ${TRUST.bundle}`;
    const fix = verdict.allowed && verdict.access === 'read' ? commandToOpen(target) : undefined;
    record(
      { type: 'egress', action: 'connect', ...target },
      verdict.allowed ? refuse('authority', reason, fix) : verdict,
    );
  }
}
