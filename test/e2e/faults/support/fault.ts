import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { identify, isAlive } from '../../../../src/system/processes.ts';
import { BEAT, isBeating } from '../../support/heartbeat.ts';
import { INSTALLED } from '../../support/testbed.ts';
import type { World } from '../../support/world.ts';
import { succeeds } from './household.ts';
import { processesOf } from './remains.ts';

export const MONITOR = /^\S*node (--\S+ )*\S*boot\.cjs \S*monitor\.cjs/;
export const PROXY = /^\S*node .*proxy\.cjs/;
export const GUEST = /^lea-guest/;
/** For a run. */
export const FREEZE = 'kill -STOP $(grep -l ^lea-guest /proc/[0-9]*/comm | cut -d/ -f3)';

export function pidsOf(world: World, pattern: RegExp): number[] {
  return processesOf(world).flatMap(({ pid, command }) => (pattern.test(command) ? pid : []));
}

/** Signals the world's one such process. One that is paused does not outlast the test. */
export function signal(world: World, pattern: RegExp, name: NodeJS.Signals = 'SIGKILL'): number {
  const pids = pidsOf(world, pattern);
  expect(pids).toHaveLength(1);
  const target = identify(pids[0]);
  process.kill(target.pid, name);
  if (name === 'SIGSTOP') onTestFinished(() => void (isAlive(target) && process.kill(target.pid, 'SIGKILL')));
  return target.pid;
}

/** Starts a detached run that does something and then works for ever. Gives its id once it does. */
export async function detach(world: World, script = 'true'): Promise<string> {
  const id = await succeeds(world, ['run', '--detach', 'sh', '-c', `${script}; ${BEAT}`]);
  await expect.poll(() => isBeating(world), { timeout: 60_000 }).toBe(true);
  return id.trim();
}

/** Installs a copy of lea in the world, with the host's programs and the proxy edited. Gives its command. */
export function installCopy(world: World, edit: (text: string, name: string) => string): string {
  const dist = join(world.root, 'copy/dist');
  cpSync(INSTALLED, join(dist, '..'), { recursive: true });
  for (const name of ['lea.cjs', 'cli.cjs', 'monitor.cjs', 'proxy.cjs']) {
    writeFileSync(join(dist, name), edit(readFileSync(join(dist, name), 'utf8'), name));
  }
  return join(dist, 'lea.cjs');
}

export interface Order {
  whom: 'monitor' | 'client';
  at: RegExp;
  spared?: string[];
  with?: NodeJS.Signals;
}

/** Makes the world's later monitors obey kill-at-step.cjs. They inherit no variable, so it goes into their program. */
export function rigMonitor(world: World) {
  const preload = readFileSync(new URL('kill-at-step.cjs', import.meta.url));
  const directory = world.mkdir(join(world.root, 'rig'));
  const [orders, outcome] = ['order.json', 'step'].map((name) => join(directory, name));
  const line = `require(${JSON.stringify(world.write(join(directory, 'preload.cjs'), preload))});`;
  world.program = installCopy(world, (text, name) => (name === 'monitor.cjs' ? line + text : text));
  const step = () => (existsSync(outcome) ? readFileSync(outcome, 'utf8') : undefined);
  return {
    arm({ at, ...rest }: Order) {
      rmSync(outcome, { force: true });
      world.write(orders, JSON.stringify({ ...rest, at: at.source }));
    },
    /** The step at which it struck, if it has. */
    step,
    disarm() {
      const hasStruck = !existsSync(orders);
      rmSync(orders, { force: true });
      return hasStruck ? step() : undefined;
    },
  };
}

export type Rig = ReturnType<typeof rigMonitor>;
