import { promptArgument } from '../../agents/arguments.ts';
import { findAgent } from '../../agents/catalogue.ts';
import { LeaError } from '../../errors.ts';
import { launchDetached } from '../../monitor/client.ts';
import { checkTaskName, findWorkspace, sandboxFiles, sandboxId } from '../../sandbox/identity.ts';
import type { Caller } from '../../sandbox/target.ts';
import { tasksOf } from '../../sandbox/tasks/store.ts';
import { taskState } from '../../supervision/tasks/state.ts';
import type { NewTask } from '../api.ts';
import { hasCluster, knownWorkspaces, settingsOf } from './workspaces.ts';

const TERMINAL = { columns: 120, rows: 32 };

/** As `lea --task NAME --detach AGENT PROMPT` in that workspace. Gives the run's id. */
export async function startTask({ env, paths, report }: Caller, wanted: NewTask): Promise<string> {
  const known = knownWorkspaces(paths).find(({ id }) => id === wanted.workspace);
  if (!known) throw new LeaError('lea does not know that workspace.', 'Run lea in it once, and reload the page.');
  const { workspace, config } = known;
  // It has no `ask`, so what needs a person's word is refused, as it is without a terminal.
  const caller: Caller = { env, paths, report, cwd: workspace };
  if (findWorkspace(caller, workspace) !== workspace)
    throw new LeaError(`${workspace} now leads to another directory.`, 'Run lea there once, and reload the page.');

  const task = checkTaskName(wanted.name);
  const { state } = taskState(sandboxFiles(paths, sandboxId(workspace, task)));
  if (tasksOf(paths, workspace).task(task).exists && state !== 'new')
    throw new LeaError(`${workspace} already has a task named ${task}.`, 'Choose another name.', 'usage');

  const settings = settingsOf(caller, known);
  const args = [promptArgument(findAgent(wanted.agent, settings), wanted.prompt)];
  const model = wanted.model.trim();
  if (!/^(\w[!-~]*)?$/.test(model))
    throw new LeaError(`"${model}" cannot be the name of a model.`, 'Correct it, or leave it empty.', 'usage');
  const isForCluster = wanted.place === 'cluster';
  if (isForCluster && !hasCluster(settings))
    throw new LeaError(`No cluster is configured for ${workspace}.`, 'Set kubernetes.registry with: lea config edit');
  const isAsSet = isForCluster === (settings.backend === 'kubernetes');
  const backend = isAsSet ? {} : { backend: isForCluster ? 'kubernetes' : 'auto' };
  const options = { workspace, task, ...(config && { config }), ...(model && { model }), ...backend };
  const extras = { terminal: TERMINAL, isAttended: true };
  return launchDetached(caller, options, { kind: 'agent', name: wanted.agent, args }, extras);
}
