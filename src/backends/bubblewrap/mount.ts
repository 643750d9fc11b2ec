import type { Readable, Writable } from 'node:stream';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { spawnApart } from '../../system/descriptors.ts';
import { isAlive, type ProcessIdentity } from '../../system/processes.ts';
import { joinStreams } from '../../system/splice.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import { GuestOutput } from '../guest-process.ts';
import { directMounter, MOUNT_SCRIPT } from '../mounter.ts';

/** Adds mounts to the sandbox that has this init. The script stays among the host's processes, out of its sight. */
export async function mountFromHost(init: ProcessIdentity, mounts: Mount[]): Promise<void> {
  if (!isAlive(init)) throw new LeaError('The sandbox has stopped.', 'Start a run in it.');
  const child = spawnApart(INSIDE.perl, ['-f', MOUNT_SCRIPT, String(init.pid), 'host'], ['pipe', 'pipe', 'pipe']);
  const closed = new Promise((resolve) => child.on('error', resolve).once('close', resolve));
  const said = new GuestOutput();
  child.stderr?.on('data', (chunk: Buffer) => said.add(chunk));
  child.stdin?.on('error', () => {});
  const stream = joinStreams(child.stdout as Readable, child.stdin as Writable);
  await directMounter({ stream, output: () => said.read(closed) }, mounts).finally(() => child.kill('SIGKILL'));
}
