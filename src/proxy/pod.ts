import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { SharedFiles } from '../protocol/layout.ts';
import { POD } from '../protocol/pods.ts';
import { SILENCE_MS } from '../protocol/proxy.ts';

const POLL_MS = 10;
/** The agent's pod may be waiting for a node. */
const FIRST_POLICY_MS = 3_600_000;

/** In a pod nothing is mounted from the host. The monitor sends the files, the policy last, and this waits for it. */
export function awaitFiles(files: SharedFiles): void {
  mkdirSync(files.bridge, { recursive: true });
  mkdirSync(join(POD.volume, files.log), { recursive: true });
  if (!existsSync(files.log)) symlinkSync(join(POD.volume, files.log), files.log);
  const nothing = new Int32Array(new SharedArrayBuffer(4));
  while (![files.roots, files.policy].every((path) => existsSync(path))) {
    // With success, so that it is not started again.
    if (performance.now() > FIRST_POLICY_MS) process.exit(0);
    Atomics.wait(nothing, 0, 0, POLL_MS);
  }
}

/** Runs on a cluster go on without a monitor, so its silence cuts no traffic. */
export function silenceInPod(deadlineSeconds: number): typeof SILENCE_MS {
  const deadlineMs = deadlineSeconds * 1000;
  return { serving: Number.POSITIVE_INFINITY, alone: Math.min(deadlineMs, SILENCE_MS.serving), withGuest: deadlineMs };
}
