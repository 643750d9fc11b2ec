import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { World } from './world.ts';

/** A shell loop that the host can watch through the workspace, whatever kernel it runs on. */
export const BEAT = 'while :; do echo >>beats; sleep 0.1; done';

export async function isBeating(world: World): Promise<boolean> {
  const beats = async () =>
    world.task
      ? world.task.inVolume('touch beats; wc -c <beats')
      : statSync(join(world.workspace, 'beats'), { throwIfNoEntry: false })?.size;
  const before = await beats();
  await sleep(700);
  return (await beats()) !== before;
}
