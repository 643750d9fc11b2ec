/**
 * What a guest can ask of the proxy itself. It sends a CONNECT for the proxy's own address with a `Route` header, and
 * the tunnel then speaks that route's protocol.
 */
export type GuestRoute =
  /** The proxy sends a line of the host's open ports at each change, and the guest answers once it listens on them. */
  | { name: 'host-ports' }
  /** A bridge for the connections that the user forwards from the host. Without `guest`, it takes those for any. */
  | { name: 'forwarded-ports'; guest?: string | undefined }
  /** The SSH agent's protocol. */
  | { name: 'ssh-agent' }
  /** The proxy sends the pinned host keys, and closes. */
  | { name: 'known-hosts' }
  /** One `HookRequest` and its `HookReply`. */
  | { name: 'hook'; run?: string | undefined }
  /** One `McpRequest` and its `McpReply`. */
  | { name: 'mcp'; run?: string | undefined };

export function routeHeaders({ name, ...claims }: GuestRoute): Record<string, string | undefined> {
  return { route: name, ...claims };
}

/** Undefined for a name that is no route's. The guest and the run are the sandbox's own claims. */
export function parseRoute(headers: NodeJS.Dict<string | string[]>): GuestRoute | undefined {
  const name = headers.route;
  switch (name) {
    case 'host-ports':
    case 'ssh-agent':
    case 'known-hosts':
      return { name };
    case 'forwarded-ports':
      return { name, guest: headers.guest?.toString() };
    case 'hook':
    case 'mcp':
      return { name, run: headers.run?.toString() };
    default:
      return undefined;
  }
}
