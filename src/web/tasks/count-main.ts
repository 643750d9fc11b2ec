// Counts one task's changes. It is a program of its own, since a scan would hold up the server's emergency stop.

import { tasksOf, withTasks } from '../../sandbox/tasks/store.ts';
import { measure } from '../../supervision/tasks/list.ts';
import { localWorkOf } from '../../supervision/tasks/review.ts';
import { failureOf } from '../method.ts';
import { type Count, type CountRequest, MOST_WATCHED } from './count.ts';

async function count({ paths, workspace, name }: CountRequest): Promise<Count> {
  const caller = { env: process.env, cwd: '/', paths, report: { note() {}, warn() {} } };
  const task = tasksOf(paths, workspace).task(name);
  return withTasks(caller, task.store, async () => {
    const work = await localWorkOf(caller, task);
    return { changes: measure(caller, work), paths: work.edits.slice(0, MOST_WATCHED).map(({ path }) => path) };
  });
}

void count(JSON.parse(process.argv[2] ?? ''))
  .catch((error): Count => ({ changes: null, paths: [], problem: failureOf(error) }))
  .then((result) => process.stdout.write(JSON.stringify(result)));
