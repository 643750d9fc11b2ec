import type { Duplex } from 'node:stream';
import type { Paths } from '../config/paths.ts';
import { BRIDGE_PURPOSE, type Connector, dialLoopback, serveBridge } from '../protocol/bridge-end.ts';
import { loopbackPortsOf, readPolicy } from '../protocol/policy.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';
import { ownPorts } from '../sandbox/own-ports.ts';

const CHECK_MS = 300;

export interface ProxyLink {
  files: SandboxFiles;
  isBusy: boolean;
  dialProxy(): Promise<Duplex>;
}

export interface HostPorts {
  /** Looks at the policy now, and not at the next tick. */
  check(): void;
  close(): void;
}

/**
 * A proxy cannot reach the host's loopback. So the monitor holds a stream to it from when the policy has a use for one,
 * which can begin in the middle of a run, until the sandbox stops.
 */
export function serveHostPorts(paths: Paths, sandbox: ProxyLink): HostPorts {
  const openPorts = () => loopbackPortsOf(readPolicy(sandbox.files)?.policy, Date.now());
  let bridge: Promise<Duplex | undefined> | undefined;

  const open = async () => {
    const stream = await sandbox.dialProxy();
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
    if (!bridge && sandbox.isBusy && openPorts().length > 0) bridge = open().catch(forget);
  };

  const timer = setInterval(check, CHECK_MS);
  const close = () => {
    clearInterval(timer);
    bridge?.then((stream) => stream?.destroy());
  };
  return { check, close };
}

/** The proxy has checked the port, but it is not trusted to. */
export function hostConnector(openPorts: () => number[]): Connector {
  return async (port) => (openPorts().includes(port) ? dialLoopback(port) : undefined);
}
