import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { INSTALLED } from './testbed.ts';
import type { World } from './world.ts';

/** Runs a program, outside the workspace, that has lea as a dependency. */
export function runProgram(world: World, name: string, text: string, ...args: string[]) {
  const project = join(world.root, name);
  symlinkSync(INSTALLED, join(world.mkdir(join(project, 'node_modules')), 'lea'));
  return world.spawn([process.execPath, world.write(join(project, name), text), ...args]).done;
}
