import { readFileSync } from 'node:fs';
import { childrenOf, identify, isAlive, type ProcessIdentity } from '../../system/processes.ts';
import type { GuestProcess } from '../backend.ts';
import { countProcesses, GuestOutput, RESIDENT_PROCESSES } from '../guest-process.ts';
import type { Confirm } from '../steady-paths.ts';
import type { ContainerSpec, Engine } from './engine.ts';
import { explainMissingProfile, lacksTun, sharingNetwork } from './nested.ts';
import { pauseControl } from './pause.ts';
import { stdioOf } from './streams.ts';

/** Where the host can count a container's processes. Those of a second kernel it cannot see at all. */
export type Visibility = 'proc' | 'engine' | 'opaque';

/** Starts the agent's container, attached first so that no word of the guest is lost. */
export async function launchGuest(
  engine: Engine,
  spec: ContainerSpec,
  visibility: Visibility,
  confirm: Confirm,
): Promise<GuestProcess> {
  const id = await engine.createContainer(spec);
  const said = new GuestOutput();
  const stream = stdioOf(await engine.attach(id), (chunk) => said.add(chunk));
  const closed = new Promise((resolve) => stream.once('close', resolve));
  try {
    // Before as well, since the engine cannot hold the guest back once the mounts are made.
    await confirm();
    await engine.startContainer(id);
    await confirm();
  } catch (error) {
    stream.destroy();
    await engine.removeContainer(id).catch(() => {});
    throw error;
  }
  const init = visibility === 'proc' ? findInit(engine, id).catch(() => undefined) : undefined;
  let member: Promise<ProcessIdentity | undefined> | undefined;
  return {
    stream,
    name: undefined,
    isAlone: async () => {
      if (visibility === 'opaque') return true;
      member ??= init?.then(findGuest);
      const guest = await member;
      return ((guest && countProcesses(guest)) ?? (await engine.countProcesses(id)) ?? 0) <= RESIDENT_PROCESSES;
    },
    ...pauseControl(engine, id, init),
    mount: undefined,
    output: () => said.read(closed),
    end: () => engine.removeContainer(id).finally(() => stream.destroy()),
  };
}

/** The engine may be on another machine, so only a start tells whether it has a tun device. */
export function launchNested(
  engine: Engine,
  spec: ContainerSpec,
  visibility: Visibility,
  confirm: Confirm,
): Promise<GuestProcess> {
  return launchGuest(engine, spec, visibility, confirm)
    .catch(async (error) => {
      if (!lacksTun(error)) throw error;
      return launchGuest(engine, sharingNetwork(spec), visibility, confirm);
    })
    .catch(explainMissingProfile);
}

/** The engine's number means another process here if lea is itself in a container. The mounts tell. */
async function findInit(engine: Engine, id: string): Promise<ProcessIdentity | undefined> {
  const init = identify((await engine.inspectContainer(id))?.State.Pid ?? 0);
  return readFileSync(`/proc/${init.pid}/mountinfo`, 'latin1').includes(`/${id}/hostname /etc/hostname `)
    ? init
    : undefined;
}

/** The init shows nobody its files. After a sweep, its one child is the guest. */
function findGuest(init: ProcessIdentity | undefined): ProcessIdentity | undefined {
  const [guest] = init && isAlive(init) ? childrenOf(init.pid) : [];
  return guest === undefined ? undefined : identify(guest);
}
