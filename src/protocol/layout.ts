import { join } from 'node:path';

/** The files that host and proxy share. The host writes `control/` and `seal/`; the proxy writes `log/`. */
export function sharedFiles(root: string) {
  const control = join(root, 'control');
  const log = join(root, 'log');
  const seal = join(root, 'seal');
  return {
    control,
    policy: join(control, 'policy.json'),
    /** The authorities that the host trusts. */
    roots: join(control, 'roots.pem'),
    // In a directory of its own, so that writing it does not wake the proxy.
    state: join(control, 'state', 'sandbox.json'),
    log,
    status: join(log, 'status.json'),
    stopReceipt: join(log, 'stop-receipt.json'),
    questions: join(log, 'questions.json'),
    refusedKeys: join(log, 'refused-keys.json'),
    /** Only for a proxy on a cluster. */
    renewalRequest: join(log, 'renewal.json'),
    renewalAnswer: join(control, 'renewal.json'),
    // Apart from `control/`, which the proxy cannot write, so that a proxy whose monitor has died can destroy the key.
    seal,
    sealKey: join(seal, 'key'),
    /** Where the monitor connects to offer the host's loopback. No sandbox sees it. */
    bridge: join(root, 'bridge'),
    bridgeSocket: join(root, 'bridge', 'socket'),
    /** Only for a proxy that is a host process. */
    sockets: join(root, 'sockets'),
  };
}

/** Holds the one stop file. Every proxy reads it, and no sandbox sees it. */
export function stopDirectory(state: string): string {
  return join(state, 'stop');
}

/** The same, from a sandbox's directory, which is two below lea's state. */
export function stopDirectoryFor(sandbox: string): string {
  return stopDirectory(join(sandbox, '..', '..'));
}

/** Holds the latest renewal of each login, sealed. It stays on this machine, and no sandbox sees it. */
export function renewalsDirectoryFor(sandbox: string): string {
  return join(sandbox, '..', '..', 'renewals');
}

export type SharedFiles = ReturnType<typeof sharedFiles>;
