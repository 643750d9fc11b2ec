import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { LeaError } from '../../errors.ts';
import { exitOf } from '../../monitor/detached.ts';
import { findRun, listRuns } from '../../supervision/runs/records.ts';
import { withReporter } from '../../system/reporter.ts';
import type { LaunchNote } from '../api.ts';
import { type Context, type Handlers, method, text } from '../method.ts';
import { LOOK_MS, TaskBoard } from '../tasks/board.ts';
import { startTask } from '../tasks/start.ts';
import { choiceOf, knownWorkspaces } from '../tasks/workspaces.ts';

const newTask = {
  workspace: text,
  agent: text,
  model: text,
  name: text,
  prompt: z.string(),
  place: z.enum(['here', 'cluster']),
};

export function tasks({ caller }: Context): Pick<Handlers, 'tasks' | 'workspaces' | 'startTask' | 'endRun'> {
  const board = new TaskBoard(caller);
  const starting = new Set<string>();
  return {
    tasks: method({}, async (_, { signal, send }) => {
      for (let last = ''; !signal.aborted; await sleep(LOOK_MS, undefined, { signal }).catch(() => {})) {
        const rows = await board.look();
        const data = JSON.stringify(rows);
        if (data !== last) await send(rows);
        last = data;
      }
      return null;
    }),
    workspaces: method({}, () => knownWorkspaces(caller.paths).map((known) => choiceOf(caller, known))),
    startTask: method(newTask, async (wanted, { send }) => {
      const key = `${wanted.workspace} ${wanted.name}`;
      if (starting.has(key)) throw new LeaError(`${wanted.name} is already starting.`, 'Choose another name.');
      const warnings: string[] = [];
      const tell = (note: LaunchNote) => void send(note);
      const note = (text: string) => tell({ text, isWarning: false });
      const warn = (text: string) => {
        warnings.push(text);
        tell({ text, isWarning: true });
      };
      starting.add(key);
      const run = await startTask(withReporter(caller, { note, warn }), wanted).finally(() => starting.delete(key));
      return { run, warnings };
    }),
    endRun: method({ run: z.string().min(4).max(64) }, async ({ run }) => {
      const warnings: string[] = [];
      const report = { note() {}, warn: (text: string) => void warnings.push(text) };
      await exitOf(withReporter(caller, report), findRun(listRuns(caller.paths), run), 'kill');
      return { warnings };
    }),
  };
}
