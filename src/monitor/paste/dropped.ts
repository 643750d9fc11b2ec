import { readSync } from 'node:fs';
import { basename, dirname, relative, resolve } from 'node:path';
import { LeaError } from '../../errors.ts';
import { MOST_IMAGE_BYTES } from '../../policy/paste/images.ts';
import { isWithin } from '../../policy/paths.ts';
import { Patterns } from '../../policy/patterns.ts';
import { readRules } from '../../sandbox/checkout/rules.ts';
import { hiddenIdentities } from '../../sandbox/checkout/secrets.ts';
import { offLimits } from '../../sandbox/exposure.ts';
import { everWritable, knownSandboxes } from '../../sandbox/record.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { realPath, waypoints } from '../../system/links.ts';
import { ifReachable, inDirectory, withFile } from '../../system/pinned.ts';
import { identityAt } from '../../workspace/listing.ts';

/** Whether the sandbox has that path itself, behind its own masks, so that lea has nothing to read. */
export function isInView({ view }: Launch, path: string): boolean {
  const roots = [...(view.task ? [] : [view.workspace]), ...view.listed.map(({ real }) => real)];
  return roots.some((root) => isWithin(resolve(path), root));
}

/** One that is too large is cut just past the limit. */
export function readDropped(caller: Caller, launch: Launch, path: string): Buffer {
  const links = waypoints(path);
  const end = links.pop() ?? path;
  const hostile = everWritable(caller.paths, launch);
  const planted = links.find((link) => hostile.some((root) => isWithin(realPath(dirname(link)), root)));
  if (planted) throw new LeaError(`${planted} is a link that a sandbox could have made.`, 'Drop the file itself.');
  const reason = whyKeptOut(caller, launch, end);
  if (reason) throw new LeaError(`${path} ${reason}.`, 'If the agent should see it, drop a copy from another place.');

  // No link is followed now, so what is read is what was judged.
  const content = ifReachable(() =>
    inDirectory(dirname(end), '', 0, (directory) =>
      withFile(directory, basename(end), (fd, { size }) => {
        const bytes = Buffer.alloc(Math.min(size, MOST_IMAGE_BYTES + 1));
        return bytes.subarray(0, readSync(fd, bytes));
      }),
    ),
  );
  if (!content) throw new LeaError(`${path} is no file that can be read.`, 'Check it, and drop it again.');
  return content;
}

/** What any workspace hides stays hidden from this sandbox too, under every name. */
function whyKeptOut(caller: Caller, launch: Launch, path: string): string | undefined {
  const known = knownSandboxes(caller.paths);
  const guarded = offLimits(caller, launch, known).find((one) => one.waypoints.some((root) => isWithin(path, root)));
  if (guarded) return `lies in ${guarded.what}`;
  const views = [launch.view, ...known.flatMap(({ files }) => readRules(files)?.rules ?? [])];
  const isListed = views.some(
    ({ workspace, hide }) => isWithin(path, workspace) && new Patterns(hide).coversFile(relative(workspace, path)),
  );
  const identity = identityAt(path) ?? '';
  const isHidden = isListed || known.some(({ files }) => hiddenIdentities(files).has(identity));
  return isHidden ? 'is hidden by workspace.hide' : undefined;
}
