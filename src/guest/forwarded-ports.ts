import { dialLoopback, serveBridge } from '../protocol/bridge-end.ts';
import { type DialProxy, openRoute } from './proxy-link.ts';

/** Lets the connections that the user forwards from the host reach this loopback, until the proxy goes. */
export async function serveForwardedPorts(dial: DialProxy, guest: string | undefined): Promise<void> {
  const bridge = await openRoute(dial, { name: 'forwarded-ports', guest }).catch(() => undefined);
  bridge?.once('end', () => bridge.destroy()).once('readable', () => void serveBridge(bridge, dialLoopback));
}
