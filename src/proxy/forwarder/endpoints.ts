import { Agent, type ClientRequestArgs } from 'node:http';
import type { Duplex } from 'node:stream';
import { decideEndpoint, type Grant } from '../../policy/egress.ts';
import type { Target } from '../../policy/hosts.ts';
import type { ProxyContext } from '../context.ts';
import { secure } from '../network.ts';
import { reach } from '../reach.ts';

export interface Endpoint {
  target: Target;
  grant: Pick<Grant, 'reach'>;
  secure: boolean;
}

/** Keeps connections to one endpoint open between calls. Each new one goes through the address rules. */
export class EndpointAgent extends Agent {
  /** Node refuses an agent whose protocol differs from the request's. */
  readonly protocol: string;
  readonly defaultPort: number;
  readonly #context: ProxyContext;
  readonly #endpoint: Endpoint;

  constructor(context: ProxyContext, endpoint: Endpoint) {
    // The timeout only retires idle connections, before a NAT forgets them. A call has no deadline.
    // A stream to the host is not a real socket, and costs next to nothing to open.
    super({ keepAlive: endpoint.grant.reach !== 'host', timeout: 30_000 });
    this.protocol = endpoint.secure ? 'https:' : 'http:';
    this.defaultPort = endpoint.secure ? 443 : 80;
    this.#context = context;
    this.#endpoint = endpoint;
  }

  override createConnection(
    _options: ClientRequestArgs,
    done: (error: Error | null, socket?: Duplex) => void,
  ): undefined {
    const { target, grant } = this.#endpoint;
    const { connections, policy } = this.#context;
    reach(this.#context, target, grant).then(({ socket }) => {
      // An idle connection that the server ends must leave the pool.
      socket.allowHalfOpen = false;
      const connection = this.#endpoint.secure ? secure(socket, target.host, policy().authorities) : socket;
      done(null, connection);
      connections.keepWhile(connection, () => decideEndpoint(target, this.#endpoint.secure, policy().egress).allowed);
    }, done);
  }
}
