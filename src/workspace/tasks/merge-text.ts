import { spawnSync } from 'node:child_process';
import { LeaError } from '../../errors.ts';
import type { Objects } from '../snapshots/objects.ts';
import { MAX_TEXT_BYTES } from '../snapshots/text.ts';
import type { Ground, MergeText } from './merge.ts';

const PATIENCE_MS = 60_000;
/** git's exit code is the number of conflicts up to this, and above it for a file that is binary. */
const MOST_CONFLICTS = 127;

export function groundOf(git: string, objects: Objects, files: Ground['files'], names: Ground['names']): Ground {
  return { objects, files, names, mergeText: textMerger(git, objects, names) };
}

/** By git's own merge, outside any repository and without settings, so that no driver or filter runs. */
function textMerger(git: string, objects: Objects, [ours, theirs]: [string, string]): MergeText {
  const env = { GIT_DIR: '/dev/null', GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
  return (base, one, other) => {
    const sides = [one, base, other];
    if (sides.some((side) => (side?.size ?? 0) > MAX_TEXT_BYTES)) return undefined;
    // Read first, since git would merge a damaged copy too.
    for (const side of sides) if (side) objects.read(side.content);
    const files = sides.map((side) => (side ? `${objects.directory}/${side.content}` : '/dev/null'));
    const args = ['merge-file', '--stdout', '--diff3', '-L', ours, '-L', 'base', '-L', theirs, ...files];
    const limits = { timeout: PATIENCE_MS, maxBuffer: 4 * MAX_TEXT_BYTES };
    const { status, stdout, stderr, error } = spawnSync(git, args, { cwd: '/', env, ...limits });
    if (status !== null && status <= MOST_CONFLICTS) {
      return { content: objects.put(stdout), size: stdout.length, isClean: status === 0 };
    }
    if (/binary/i.test(String(stderr))) return undefined;
    throw new LeaError(`git could not merge ${one.name}: ${error?.message ?? String(stderr).trim()}`, 'Try again.');
  };
}

/** Whether a text still has a conflict that was marked with this name for its first side. */
export function hasMarks(text: Buffer, ours: string): boolean {
  return new RegExp(`^<{7} ${ours}\\r?$`, 'm').test(text.toString('latin1'));
}
