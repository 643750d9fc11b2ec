import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { sendSignal } from '../../../../src/system/processes.ts';
import type { World } from '../../support/world.ts';
import type { EngineTap, Trap } from './engine-tap.ts';
import { MONITOR, pidsOf, type Rig } from './fault.ts';

/** A container that has only just started has no process of its final name yet. */
const PROCESSES = { monitor: MONITOR, guest: /^lea-guest|guest\.cjs reside/, proxy: /proxy\.cjs/ };

type Program = keyof typeof PROCESSES;
export type Part = Program | 'engine';

/** A kill that waits for its moment. */
export interface Ambush {
  /** Where it struck, if it has. */
  step(): string | undefined;
  disarm(): unknown;
}

/** Kills a part at one of the requests that are made while it exists. */
export function killAtRequest(world: World, tap: EngineTap, part: Part, trap: Trap): Ambush {
  let step: string | undefined;
  const counts = () => part === 'engine' || pidsOf(world, PROCESSES[part]).length > 0;
  tap.arm({ ...trap, counts }, (request) => {
    step = `${trap.when} ${request}`;
    if (part === 'engine') tap.cut();
    else kill(world, part);
  });
  return { step: () => step, disarm: () => tap.disarm() };
}

/** Kills a program at the first of the monitor's steps that is not `done` and finds it there. The monitor waits. */
export function killAtMonitorStep(world: World, rig: Rig, program: Program, done: string[]): Ambush {
  const spared = [...done];
  const arm = () => rig.arm({ whom: 'monitor', at: /./, spared, with: 'SIGSTOP' });
  let step: string | undefined;
  let isArmed = true;
  const watch = async () => {
    for (arm(); !step; await sleep(5)) {
      // It is asked to disarm between two looks, and may have struck by then.
      const reached = isArmed ? rig.step() : rig.disarm();
      if (!reached && isArmed) continue;
      if (!reached) return;
      const [monitor] = pidsOf(world, MONITOR);
      await expect.poll(() => readFileSync(`/proc/${monitor}/stat`, 'utf8'), { interval: 2 }).toContain(') T ');
      spared.push(reached);
      if (kill(world, program)) step = reached;
      else arm();
      sendSignal(monitor, 'SIGCONT');
    }
  };
  const watched = watch();
  const disarm = () => {
    isArmed = false;
    return watched;
  };
  return { step: () => step, disarm };
}

function kill(world: World, program: Program): boolean {
  const pids = pidsOf(world, PROCESSES[program]);
  for (const pid of pids) sendSignal(pid, 'SIGKILL');
  return pids.length > 0;
}
