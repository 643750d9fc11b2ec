import type { Backend } from '../../backends/backend.ts';
import { canSubstitute } from '../../config/names.ts';
import { LeaError } from '../../errors.ts';
import type { Task } from '../../workspace/tasks/store.ts';
import type { RunOptions } from '../program.ts';

/** Refuses a launch that asks of a task, or of its backend, what it cannot give. */
export function checkTaskOptions(task: Task | undefined, { from, snapshot }: RunOptions, backend: Backend): void {
  if (!task) {
    if (backend.remote) {
      const fix = 'Add --task NAME, or run it here with --backend docker.';
      throw new LeaError('Only tasks run on a cluster, since it cannot see your checkout.', fix, 'usage');
    }
    if (from !== undefined) throw new LeaError('--from is for a new task.', 'Add --task NAME.', 'usage');
    return;
  }
  if (!canSubstitute(backend.name)) {
    throw new LeaError(
      `The ${backend.name} backend cannot run tasks, since it cannot show a copy in the workspace's place.`,
      'Use --backend docker or --backend bubblewrap.',
    );
  }
  if (snapshot) {
    throw new LeaError(
      'A task takes no snapshot: your files change only at lea apply.',
      'Leave out --snapshot.',
      'usage',
    );
  }
}
