import type { ChildProcess } from 'node:child_process';
import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { identify } from '../../system/processes.ts';
import type { RunStreams } from '../backend.ts';
import { connect, type NativeRun } from '../native/connection.ts';
import type { Enrol } from '../native/registry.ts';

export interface Invocation {
  program: string;
  run: string;
  options: string[];
  filter: Buffer;
  command: string[];
}

const [OPTIONS, FILTER, STATUS] = [4, 5, 6];

export async function startBubblewrap(invocation: Invocation, streams: RunStreams, enrol: Enrol): Promise<NativeRun> {
  // The options hold the run's variables, so they go through a pipe and stay out of the process list.
  const descriptors = ['--args', OPTIONS, '--seccomp', FILTER].map(String);
  const args = [...descriptors, '/bin/sh', `${INSIDE.guest}/confine.sh`, ...invocation.command];
  const mark = `bwrap:${invocation.run}`;
  const { child, pipe, running } = connect(invocation.program, args, streams, STATUS, mark);
  // Until the walls stand, bubblewrap's child does not die with its parent. So it gets no options until it can be found.
  try {
    if (child.pid !== undefined) enrol({ ...identify(child.pid), mark });
  } catch (error) {
    child.kill('SIGKILL');
    throw error;
  }
  pipe(OPTIONS).end(`${['--json-status-fd', STATUS, ...invocation.options].join('\0')}\0`);
  pipe(FILTER).end(invocation.filter);
  const { started, exit } = follow(child, pipe(STATUS));
  return running(await started, exit);
}

/** bubblewrap reports its child, and then an exit code only if the sandbox was built and the command started. */
function follow(child: ChildProcess, status: Readable): { started: Promise<number>; exit: Promise<number> } {
  const lines = createInterface({ input: status });
  let code: number | undefined;
  const exit = new Promise<number>((resolve, reject) => {
    const fail = () => reject(new LeaError('bubblewrap could not build the sandbox.', 'Run lea stop and try again.'));
    child.once('error', fail).once('close', (_code, signal) => {
      if (signal) resolve(128 + constants.signals[signal]);
      else if (code === undefined) fail();
      else resolve(code);
    });
  });
  const started = new Promise<number>((resolve, reject) => {
    lines.on('line', (line) => {
      const report: { 'child-pid'?: number; 'exit-code'?: number } = JSON.parse(line);
      if (report['child-pid'] !== undefined) resolve(report['child-pid']);
      code ??= report['exit-code'];
    });
    exit.then(() => reject(new LeaError('bubblewrap was killed as it started.', 'Try again.')), reject);
  });
  return { started, exit };
}
