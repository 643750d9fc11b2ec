import { setTimeout as sleep } from 'node:timers/promises';
import { serveForwardedPorts } from './forwarded-ports.ts';
import { HostPorts } from './host-ports.ts';
import type { DialProxy } from './proxy-link.ts';
import { serveSshAgent } from './ssh.ts';

// Long enough for a proxy that crashed to be restarted, and for a first one to start on a busy machine.
const PATIENCE_MS = { again: 10_000, first: 60_000 };
// A kubelet waits up to five minutes before it starts a container again.
const PATIENCE_IN_POD_MS = { again: 360_000, first: 360_000 };

/** Relays ports both ways, and returns when the proxy stays gone. `run` has the loopback to itself. */
export async function reside(
  dial: DialProxy,
  onLink: (isUp: boolean) => void,
  run?: string,
  isInPod = false,
): Promise<void> {
  const patience = isInPod ? PATIENCE_IN_POD_MS : PATIENCE_MS;
  serveSshAgent(dial);
  const ports = new HostPorts(dial);
  for (let deadline = performance.now() + patience.first; performance.now() < deadline; await sleep(50)) {
    // Only once the proxy has answered: one that starts between the two dials would get no bridge.
    let isForwarding = false;
    const isThere = await ports.follow(() => {
      if (!isForwarding) void serveForwardedPorts(dial, run);
      isForwarding = true;
      onLink(true);
    });
    if (isThere) deadline = performance.now() + patience.again;
    onLink(false);
  }
}
