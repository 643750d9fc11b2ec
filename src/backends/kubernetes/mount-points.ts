import { posix } from 'node:path';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import type { VolumeMount } from './plan.ts';

// An earlier run may have left links. The kubelet would follow one in a subPath to any part of the volume, so there it
// is removed. On the way to a mount point, it leads only where the agent's container can see, and is left.
const SCRIPT = String.raw`
my $volume = shift;
PATH: while (my ($use, $type, $rest) = splice @ARGV, 0, 3) {
  my ($path, @names) = ($volume, split m{/}, $rest);
  while (@names) {
    $path .= '/' . shift @names;
    if (-l $path) { next PATH if $use eq 'point'; unlink $path or die "$path: $!\n" }
    next if -e $path;
    my $made = @names || $type eq 'directory' ? mkdir $path : open my $file, '>', $path;
    $made or $use eq 'point' or die "$path: $!\n";
  }
}`;

/** Makes what the mounts need in the volume. The kubelet and the runtime would make it as root, and git refuses that. */
export function mountPointsCommand(volume: string, mounts: VolumeMount[]): string[] {
  const words = mounts.flatMap(({ subPath, target, isFile }, index) => {
    const type = isFile ? 'file' : 'directory';
    const parent = mounts.slice(0, index).findLast((other) => isWithin(target, other.target));
    const point = parent && posix.join(parent.subPath, posix.relative(parent.target, target));
    return ['source', type, subPath, ...(point ? ['point', type, point] : [])];
  });
  return [INSIDE.perl, '-e', SCRIPT, '--', volume, ...words];
}
