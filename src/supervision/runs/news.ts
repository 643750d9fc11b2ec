import type { RunInfo } from '../../protocol/proxy.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { within } from '../../system/waiting.ts';
import { notify } from '../desktop.ts';
import { leaveEnding } from './notices.ts';

/* What the user is told of a detached run that nobody is attached to. */

const DESKTOP_MS = 2_000;

/** Without a desktop, the next lea tells of a task's. */
export async function tellEnded(caller: Caller, launch: Launch, run: RunInfo, code: number): Promise<void> {
  const { workspace, task } = launch.place;
  const title = `${nameOf(launch, run)} ${code === 0 ? 'is done' : 'failed'} (exit ${code})`;
  const next = task !== undefined && code === 0 ? `lea diff --task ${task}` : `lea logs ${run.id}`;
  const isShown = await within(DESKTOP_MS, notify(caller, launch, { title, lines: [next, workspace] }));
  if (!isShown && task !== undefined) leaveEnding(launch.files, run.id, `in ${workspace}, ${title}; see: ${next}`);
}

export function tellWaiting(caller: Caller, launch: Launch, run: RunInfo): void {
  const lines = [`lea attach ${run.id}`, launch.place.workspace];
  void notify(caller, launch, { title: `${nameOf(launch, run)} waits for you`, lines });
}

function nameOf({ place: { task } }: Launch, { program }: RunInfo): string {
  return task === undefined ? program : `${program} of task ${task}`;
}
