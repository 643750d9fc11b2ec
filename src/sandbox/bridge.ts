import type { Duplex } from 'node:stream';
import type { Backend, SandboxPlan } from '../backends/backend.ts';
import type { Paths } from '../config/paths.ts';
import { BRIDGE_PURPOSE, type Connector, dialLoopback, serveBridge } from '../protocol/bridge-end.ts';
import { loopbackPortsOf, readPolicy } from '../protocol/policy.ts';
import type { SandboxFiles } from './identity.ts';
import { ownPorts } from './own-ports.ts';

const CHECK_MS = 300;

/**
 * Holds a stream to the proxy for as long as its policy has a use for the host's loopback, which can begin in the
 * middle of a run. Gives the function that lets go.
 */
export function holdBridge(paths: Paths, backend: Backend, plan: SandboxPlan, files: SandboxFiles): () => void {
  const openPorts = () => loopbackPortsOf(readPolicy(files)?.policy, Date.now());
  let bridge: Promise<Duplex | undefined> | undefined;

  const open = async () => {
    const stream = await backend.dialProxy(plan);
    stream
      .on('error', () => {})
      .once('close', forget)
      .write(BRIDGE_PURPOSE.offersHost);
    await serveBridge(
      stream,
      hostConnector(() => openPorts().filter((port) => !ownPorts(paths).includes(port))),
    );
    return stream;
  };
  const forget = () => {
    bridge = undefined;
    return undefined;
  };
  const check = () => {
    if (!bridge && openPorts().length > 0) bridge = open().catch(forget);
  };

  check();
  const timer = setInterval(check, CHECK_MS).unref();
  return () => {
    clearInterval(timer);
    bridge?.then((stream) => stream?.destroy());
  };
}

/** The proxy has checked the port, but it is not trusted to. */
export function hostConnector(openPorts: () => number[]): Connector {
  return async (port) => (openPorts().includes(port) ? dialLoopback(port) : undefined);
}
