import { readFileSync } from 'node:fs';
import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import { LeaError } from '../../errors.ts';
import { ifPresent } from '../../system/files.ts';
import type { RunStreams } from '../backend.ts';
import { connect, type NativeRun, SIGNALS } from '../native/connection.ts';
import { encodeList, encodeOrders, GATE, type Orders } from './gate.ts';
import { findFaults, HOST, reportLength } from './inspection.ts';
import type { Wall } from './profile.ts';
import { OTHER_BACKENDS } from './refusals.ts';

export interface Invocation {
  program: string;
  profile: string;
  /** The command that starts the gate. */
  gate: string[];
  walls: Wall[];
  orders: Orders;
}

/** Has Firejail build a sandbox, and lets the command start only if the walls are as planned. */
export async function startFirejail(invocation: Invocation, streams: RunStreams): Promise<NativeRun> {
  const { program, profile, gate, walls, orders } = invocation;
  const args = ['--quiet', '--noprofile', `--include=${profile}`, `--keep-fd=${SIGNALS},${GATE}`, ...gate];
  const { child, pipe, running } = connect(program, args, streams, GATE);
  const exit = new Promise<number>((resolve) => {
    child.once('error', () => resolve(1));
    child.once('close', (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? 1)));
  });

  const channel = pipe(GATE);
  channel.write(encodeList(walls.map(({ path }) => path)));
  const report = await readWords(channel, reportLength(walls));
  const faults = report ? findFaults(report, walls, HOST) : ['it ended early'];
  if (faults.length > 0 || child.pid === undefined) {
    // With no orders, the gate exits.
    channel.end();
    await running(0, exit).exit;
    throw new LeaError(
      `Firejail did not build the sandbox as planned: ${faults.slice(0, 5).join('; ')}.`,
      `Check /etc/firejail/firejail.config, and that lea is not itself in a sandbox. ${OTHER_BACKENDS} if you can.`,
    );
  }
  const init = firstChildOf(child.pid) ?? child.pid;
  channel.end(encodeOrders(orders));
  return running(init, exit);
}

function readWords(channel: Duplex, count: number): Promise<string[] | undefined> {
  return new Promise((resolve) => {
    let text = '';
    channel.setEncoding('utf8').once('close', () => resolve(undefined));
    channel.on('data', (chunk: string) => {
      text += chunk;
      const words = text.split('\0');
      if (words.length > count) resolve(words.slice(0, count));
    });
  });
}

/** Not every kernel lists them. Killing Firejail ends the sandbox too, but a moment later. */
function firstChildOf(pid: number): number | undefined {
  return (
    Number.parseInt(ifPresent(() => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')) ?? '', 10) || undefined
  );
}
