import { INSIDE } from '../policy/inside.ts';
import { dialLoopback, serveBridge } from '../protocol/bridge-end.ts';
import { type DialProxy, openTunnel } from './proxy-link.ts';

/** Lets the connections that the user forwards from the host reach this loopback, until the proxy goes. */
export async function openDoor(dial: DialProxy, run: string | undefined): Promise<void> {
  const door = await openTunnel(dial, `${INSIDE.proxyHost}:${INSIDE.doorPort}`, run).catch(() => undefined);
  door?.once('end', () => door.destroy()).once('readable', () => void serveBridge(door, dialLoopback));
}
