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
/** Clients drop spare connections, and are killed. Beside one that works or just has, that is no sign of distrust. */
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
    // Otherwise a client that hangs up in the handshake is not noticed until that times out.
    client.allowHalfOpen = false;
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
    let working = 0;
    let lastWorked = Number.NEGATIVE_INFINITY;
    return createServer({
      cert: certificate,
      key,
      ALPNProtocols: ['h2', 'http/1.1'],
      handshakeTimeout: limits.handshakeMs,
    })
      .on('secureConnection', (client) => {
        working++;
        client.once('close', () => {
          working--;
          lastWorked = performance.now();
        });
        this.#serve(client, target);
      })
      .on('tlsClientError', (error, client) => {
        client.destroy();
        // curl, Python and Go send an alert when they refuse. Node hangs up without a word, as a killed client does.
        const isStated = codeOf(error)?.startsWith('ERR_SSL_') ?? false;
        const isTrusted = working > 0 || performance.now() - lastWorked < TRUSTED_MS;
        if (isStated || !isTrusted) this.#diagnose(target, isStated);
      });
  }

  /** The client has gone, so only the log can say why. */
  #diagnose(target: Target, isStated: boolean): void {
    const { policy, handouts, record } = this.#context;
    const verdict = decideTunnel(target, policy(), handouts);
    const reason = isStated
      ? `a program refused the sandbox's certificate authority, or could not agree on TLS; have it trust ${TRUST.bundle}`
      : `a program hung up in the TLS handshake; if it was not ended just then, have it trust ${TRUST.bundle}`;
    const fix = isStated && verdict.allowed && verdict.access === 'read' ? commandToOpen(target) : undefined;
    record(
      { type: 'egress', action: 'connect', ...target },
      verdict.allowed ? refuse(isStated ? 'authority' : 'hang-up', reason, fix) : verdict,
    );
  }
}
