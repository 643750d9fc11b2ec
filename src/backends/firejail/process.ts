import { rmSync } from 'node:fs';
import type { Duplex } from 'node:stream';
import { LeaError } from '../../errors.ts';
import { childrenOf } from '../../system/processes.ts';
import type { Confinement } from '../native/backend.ts';
import { encodeList, encodeOrders, GATE, type Orders } from './gate.ts';
import { findFaults, HOST, reportLength } from './inspection.ts';
import type { Wall } from './profile.ts';
import { OTHER_BACKENDS } from './refusals.ts';

export interface Invocation {
  program: string;
  /** A file that is removed once Firejail has read it. */
  profile: string;
  /** The command that starts the gate. */
  gate: string[];
  walls: Wall[];
  orders: Orders;
}

// A setuid program cannot be made to die with its parent. So a shell ends its group when the parent's pipe closes.
const LIFELINE = GATE + 1;
const DIE_WITH_PARENT = `{ read -r _ <&${LIFELINE}; kill -KILL 0; } >&- 2>&- ${GATE}>&- & exec "$@" ${LIFELINE}<&-`;

/** Has Firejail build a sandbox, and lets the guest start only if the walls are as planned. */
export function firejailConfinement({ program, profile, gate, walls, orders }: Invocation): Confinement {
  const mark = `--include=${profile}`;
  return {
    program: '/bin/sh',
    args: [
      '-c',
      DIE_WITH_PARENT,
      'lea-firejail',
      program,
      '--quiet',
      '--noprofile',
      mark,
      `--keep-fd=${GATE}`,
      ...gate,
    ],
    mark,
    pipes: 2,
    givesInit: false,
    release: async ({ pid = 0 }, [channel], confirm) => {
      channel?.write(encodeList(walls.map(({ path }) => path)));
      const report = channel && (await readWords(channel, reportLength(walls)));
      rmSync(profile, { force: true });
      await confirm();
      const faults = report ? findFaults(report, walls, HOST) : ['it ended early'];
      if (faults.length > 0) {
        throw new LeaError(
          `Firejail did not build the sandbox as planned: ${faults.slice(0, 5).join('; ')}.`,
          `Check /etc/firejail/firejail.config, and that lea is not itself in a sandbox. ${OTHER_BACKENDS} if you can.`,
        );
      }
      // The init is root's, and shows nobody its files. Its child is the gate, which becomes the guest.
      const [guest] = childrenOf(pid).flatMap(childrenOf);
      channel?.end(encodeOrders(orders));
      return guest;
    },
  };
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
