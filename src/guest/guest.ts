import { Socket } from 'node:net';
import { INSIDE } from '../policy/inside.ts';
import { POD } from '../protocol/pods.ts';
import { joinStreams } from '../system/splice.ts';
import { sweep } from './processes.ts';
import { overNetwork, overSocket } from './proxy-link.ts';
import { serveMonitor } from './serve.ts';
import { systemVariables } from './system.ts';

/** The life of a sandbox's resident guest. It has a name where the sandbox has no network, and so can have several. */
export async function runGuest(name: string | undefined, isInPod = false): Promise<void> {
  if (process.ppid > 1)
    throw new Error("the guest ends every process that it sees, so only a sandbox's init starts it");
  // So that `pkill node` misses it.
  process.title = 'lea-guest';
  // Without a listener, this signal would open Node's debugger to the rest of the sandbox.
  process.on('SIGUSR1', () => {});
  if (name) await (await import('./proxy-relay.ts')).relayProxy();
  if (isInPod) await settleInPod();

  let hasProxy = false;
  let onLink = (_isUp: boolean) => {};
  const relaying = new Promise<void>((resolve) => {
    onLink = (isUp) => {
      hasProxy = isUp;
      if (isUp) resolve();
    };
  });
  const stdio = joinStreams(new Socket({ fd: 0, writable: false }), new Socket({ fd: 1, readable: false }));
  const env = systemVariables();
  const served = serveMonitor(stdio, { directory: INSIDE.guest, env, relaying, sweep, hasProxy: () => hasProxy });
  // Loaded while `ready` is on its way.
  const { reside } = await import('./resident.ts');
  await Promise.race([served, reside(name ? overSocket : overNetwork, onLink, name, isInPod)]);
  // First, or the monitor would hear that the runs were killed, and not that their sandbox had died.
  stdio.destroy();
  await sweep();
}

async function settleInPod(): Promise<void> {
  // A pod cannot be rid of these, only have them empty.
  for (const name of Object.keys(process.env)) if (name.startsWith('KUBERNETES_')) delete process.env[name];
  await (await import('./proxy-relay.ts')).relayLookups(overNetwork, POD.resolver, INSIDE.dnsPort);
}
