import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { World, type WorldOptions } from './world.ts';

const SETTINGS = '[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n';
/** `save FILE [TEXT]` commits one file. */
const SAVE = `() { mkdir -p "$(dirname "$1")"; echo "\${2:-$1}" >"$1"; git add -f "$1"; git commit -qm "$1"; }`;

/** A world whose workspace is a repository with one commit. Scripts on both sides have `save`. */
export async function inRepository(options: WorldOptions, setUp = ''): Promise<World> {
  const world = new World(options);
  world.write(join(world.home, '.gitconfig'), SETTINGS);
  for (const side of ['inside', 'onHost']) {
    const run = world[side].bind(world);
    world[side] = (script, call) => run(`save${SAVE}\n${script}`, call);
  }
  expect(await world.onHost(`set -e; git init -q; save file\n${setUp}`)).toMatchObject({ code: 0 });
  return world;
}

export function read(world: World, path: string): string {
  return readFileSync(join(world.workspace, path), 'utf8');
}

/** A shell that stays in the sandbox, and answers each script with all that it printed. */
export async function converse(world: World, cwd?: string) {
  const shell = world.start(['run', '--quiet', 'bash'], { cwd });
  let count = 0;
  const run = async (script: string) => {
    const [start, end] = [shell.stdout().length, `--${count++}--\n`];
    shell.child.stdin.write(`{ ${script}\n} 2>&1 </dev/null; echo ${end}`);
    await expect.poll(() => shell.stdout() + shell.stderr(), { timeout: 60_000, interval: 10 }).toContain(end);
    return shell.stdout().slice(start, -end.length);
  };
  await run(`save${SAVE}`);
  const end = () => {
    shell.child.stdin.end();
    return shell.done;
  };
  return { run, end, stderr: shell.stderr };
}
