import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { LeaError } from '../errors.ts';
import { installed } from '../system/installation.ts';
import { within } from '../system/waiting.ts';
import type { Mount } from '../workspace/mounts/arrange.ts';

export const MOUNT_SCRIPT = installed('dist/mount.pl');
const STEP_MS = 30_000;

/** A `mount.pl` that has been started. */
export interface Mounter {
  /** Its stdin and stdout. */
  stream: Duplex;
  /** What it said on stderr. */
  output(): Promise<string>;
}

/** Has it add `mounts`, whose sources are as it sees them. */
export async function directMounter({ stream, output }: Mounter, mounts: Mount[]): Promise<void> {
  const lines = createInterface({ input: stream }).on('error', () => {});
  const answers = lines[Symbol.asyncIterator]();
  stream.once('close', () => lines.close());
  const ask = async (words: string[], wanted: string) => {
    stream.write(words.map((word) => `${word}\0`).join(''));
    const answer = await within(STEP_MS, answers.next()).catch(() => undefined);
    if (answer?.value === wanted) return;
    const cause = (await output()).trim() || 'no answer came';
    throw new LeaError(`A mount could not be added to the running sandbox: ${cause}.`, 'Run lea stop and try again.');
  };
  try {
    const orders = mounts.flatMap(({ source, target, writable }) => [source, target, writable ? 'rw' : 'ro']);
    await ask([String(mounts.length), ...orders], 'taken');
    await ask(['go'], 'mounted');
  } finally {
    stream.destroy();
  }
}
