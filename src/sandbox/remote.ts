import { existsSync } from 'node:fs';
import type { Collected } from '../backends/backend.ts';
import { openBackend, recordedCluster } from '../backends/select.ts';
import { causeAndFix, LeaError } from '../errors.ts';
import { some } from '../policy/text.ts';
import { type FromMonitor, fromWire, PROTOCOL } from '../protocol/client.ts';
import { type Client, thisClient } from '../system/installation.ts';
import { lockHolder } from '../system/lock.ts';
import { sendSignal } from '../system/processes.ts';
import { waitUntil, within } from '../system/waiting.ts';
import type { SandboxFiles } from './identity.ts';
import { dialMonitor, startMonitor } from './monitor-socket.ts';
import { ProxyControl } from './proxy-control.ts';
import { allSandboxFiles, withWritable } from './record.ts';
import { isRemote, readState, setState } from './state.ts';
import type { Caller } from './target.ts';

/* A sandbox on a cluster goes on without a monitor. Whoever needs news of it has one find it again. */

const TRIES = 5;
const PATIENCE_MS = { note: 3_000, all: 20_000, leaving: 5_000 };

type Host = Pick<Caller, 'env' | 'paths' | 'report' | 'client'>;

/** With `end`, the sandbox is stopped, and all that it has is collected. */
export type Wanted = Collected | 'end';

export interface CollectRequest extends Pick<Caller, 'env' | 'paths'> {
  client: Client;
  wanted: Wanted;
}

/** Brings this machine up to date with a sandbox, if it is on a cluster. Throws, with the cause, if it cannot. */
export async function collect(caller: Host, files: SandboxFiles, wanted: Wanted): Promise<void> {
  const { env, paths, client = thisClient() } = caller;
  const request: CollectRequest = { env, paths, client, wanted };
  // A monitor may be leaving just now.
  for (let tries = 0; isRemote(readState(files)); tries++) {
    if (tries === TRIES) throw new LeaError(`The monitor of ${files.id} does not start.`, `See ${files.monitorLog}`);
    const answer = await ask(files, request);
    if (answer?.type === 'collected') return;
    if (answer?.type === 'error') throw fromWire(answer.error);
    await startMonitor(paths.state, files);
    await waitUntil(() => existsSync(files.monitorSocket), PATIENCE_MS.leaving);
  }
}

async function ask(files: SandboxFiles, collect: CollectRequest): Promise<FromMonitor | undefined> {
  const channel = await dialMonitor(files);
  if (!channel) return undefined;
  let last: FromMonitor | undefined;
  channel.onMessage = (message) => {
    last = message;
  };
  channel.send({ type: 'collect', protocol: PROTOCOL, collect });
  await channel.closed;
  return last;
}

function remoteSandboxes({ paths }: Pick<Host, 'paths'>): SandboxFiles[] {
  return allSandboxFiles(paths).filter((files) => isRemote(readState(files)));
}

/** Before a command looks at runs or logs. It fails nothing: it names what it did not reach, and gives why, by id. */
export async function collectAll(caller: Host): Promise<Map<string, string>> {
  const { report } = caller;
  const sandboxes = remoteSandboxes(caller);
  if (sandboxes.length === 0) return new Map();
  const slow = setTimeout(() => report.note('waiting for the cluster'), PATIENCE_MS.note);
  const problemOf = async (files: SandboxFiles) => {
    const done = collect(caller, files, 'logs').then(() => '', causeAndFix);
    return (await within(PATIENCE_MS.all, done)) ?? 'The cluster is slow to answer.';
  };
  const problems = await Promise.all(sandboxes.map(problemOf));
  clearTimeout(slow);
  for (const problem of new Set(problems.filter(Boolean))) {
    const ids = sandboxes.filter((_, at) => problems[at] === problem).map(({ id }) => id);
    report.warn(`not reached, so what lea knows of ${some(ids)} may be old: ${problem}`);
  }
  return new Map(sandboxes.flatMap(({ id }, at) => (problems[at] ? [[id, problems[at]] as const] : [])));
}

/** For a launch, which waits for no other sandbox. */
export function collectUnattended(caller: Host): void {
  for (const files of remoteSandboxes(caller)) {
    if (lockHolder(files.monitorLock) === undefined) collect(caller, files, 'logs').catch(() => {});
  }
}

/** Deletes all that a task has on a cluster, collected or not. If that fails, `lea prune` can do it later. */
export async function discardRemote(caller: Host, files: SandboxFiles): Promise<void> {
  const choice = recordedCluster(files.directory);
  if (!choice) return;
  // It would start a pod to read the volumes that are being deleted.
  const monitor = lockHolder(files.monitorLock);
  if (monitor !== undefined) sendSignal(monitor, 'SIGKILL');
  await waitUntil(() => lockHolder(files.monitorLock) === undefined, PATIENCE_MS.leaving);
  const state = readState(files);
  if (state.status !== 'stopped') setState(files, { ...state, status: 'stopping' });
  setState(files, { status: 'stopped' });
  new ProxyControl(files).close();
  await (await openBackend(choice, withWritable(caller))).remote?.discard(files.id);
}
