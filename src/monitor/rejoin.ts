import { openBackend } from '../backends/select.ts';
import { keySources } from '../config/key-sources.ts';
import { LeaError } from '../errors.ts';
import type { RunSpec } from '../protocol/guest.ts';
import { endOfJournal } from '../protocol/journal-reader.ts';
import { OutputLog, removeOutput } from '../protocol/output-log.ts';
import type { RunInfo } from '../protocol/proxy.ts';
import { providerChoice } from '../sandbox/program.ts';
import { everWritable, readRecord } from '../sandbox/record.ts';
import type { CollectRequest } from '../sandbox/remote.ts';
import { describeLaunch, type Launch } from '../sandbox/resolve.ts';
import { isRemote, readState } from '../sandbox/state.ts';
import type { Caller } from '../sandbox/target.ts';
import { summariseRefusals } from '../supervision/egress/refusals.ts';
import { tellWaiting } from '../supervision/runs/news.ts';
import { createRunRecord, readRunRecord, runDirectory } from '../supervision/runs/records.ts';
import { OUTPUTS } from './attachment.ts';
import { type Ending, finish, type Launched, type MonitorParts } from './launch.ts';
import { watchForBait } from './paste/bait.ts';
import { ImageGiver } from './paste/giver.ts';
import { RunClipboard } from './paste/run-clipboard.ts';
import { Run } from './run.ts';
import type { Rejoined } from './sandbox.ts';

const USUAL_SIZE = { columns: 80, rows: 24 };

/** Takes over the runs that have gone on in a cluster without a monitor. Each is detached, and is told from its start. */
export async function rejoin(
  monitor: MonitorParts,
  { env, paths, client }: Omit<CollectRequest, 'wanted'>,
): Promise<Launched[]> {
  const { sandbox } = monitor;
  const { files } = sandbox;
  if (sandbox.remote || !isRemote(readState(files))) return [];
  const record = readRecord(files);
  if (!record) throw new LeaError(`${files.record} is damaged.`, 'Discard its task with: lea drop --yes');
  const { place, overrides } = record;
  const caller = { env, paths, client, cwd: place.workspace, report: { note() {}, warn() {} } };
  const launch = describeLaunch(caller, { place, overrides, files });
  const hostile = () => everWritable(caller.paths, launch);
  const backend = await openBackend(launch.choice, { ...caller, writable: hostile });
  const { Screen } = await import('./screen.ts');
  const rejoined = await sandbox.rejoin(caller, launch, backend);

  // The proxy keeps its last key until one comes.
  const sources = Object.entries(keySources(launch.resolved, caller.env, providerChoice(launch.resolved)));
  const used = sources.filter(([name, { id }]) => rejoined.policy.routes[name]?.source === id);
  const hostSide = () => ({ env: caller.env, home: caller.paths.home, hostile: hostile() });
  if (used.length > 0 && rejoined.runs.length > 0)
    sandbox.keys.ensure(Object.fromEntries(used), hostSide, caller.report).then(
      () => sandbox.publishKeys(),
      () => {},
    );
  return rejoined.runs.map((info) => resume(monitor, { caller, launch, rejoined, Screen }, info));
}

interface Scene {
  caller: Caller;
  launch: Launch;
  rejoined: Rejoined;
  Screen: typeof import('./screen.ts').Screen;
}

function resume(monitor: MonitorParts, { caller, launch, rejoined, Screen }: Scene, info: RunInfo): Launched {
  const { sandbox, task, questions } = monitor;
  const { files } = launch;
  const { guest, kept } = rejoined;
  const { id } = info;
  const { terminal = USUAL_SIZE, outputBytes = 0 } = kept.find((run) => run.id === id) ?? {};
  // Only its id and its terminal count, since it has started.
  const spec: RunSpec = {
    id,
    command: [],
    env: {},
    umask: 0,
    mergesOutput: false,
    ...(info.hasTerminal && { terminal }),
  };
  const bookmark = readRunRecord(files, id)?.refusals ?? endOfJournal(files.log, 'refusals');
  task.add(info);
  const run = new Run({
    ...{ guest, spec, Screen, owner: undefined, survives: false, hasWork: true, oldBytes: outputBytes },
    // An agent may have come and gone meanwhile, so every copy is asked about.
    clipboard: new RunClipboard(info.isAgent ? new ImageGiver(caller, launch, guest, id) : undefined, () => true),
    env: undefined,
    screens: OUTPUTS,
    onScreenOutput: watchForBait(caller.paths),
    keep: () => createRunRecord(files, info, bookmark),
    openLog() {
      // If the pod's volume has gone, what is here is all there is.
      if (outputBytes > 0) removeOutput(runDirectory(files, id));
      return new OutputLog(runDirectory(files, id));
    },
    onGlance({ isWaiting, isNews }) {
      task.mark(id, isWaiting ? 'waiting' : 'working');
      if (isNews) tellWaiting(caller, launch, info);
    },
  });
  const endings: Ending[] = [
    (teller) => {
      for (const line of summariseRefusals(files, bookmark)) teller.note(line);
    },
    questions.watch(caller, launch),
    sandbox.keys.tell(run.report),
  ];
  return { run, finished: finish(monitor, caller, { launch, run: info, snapshot: undefined }, run, endings) };
}
