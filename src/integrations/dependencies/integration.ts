import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { Store } from '../../sandbox/dependencies/stores.ts';
import { readAdvice } from '../../system/pinned.ts';
import { mayBeOld } from '../../workspace/dependencies/pnpm.ts';
import type { Project } from '../../workspace/dependencies/projects.ts';
import type { Integration } from '../integrations.ts';

const MAX_BYTES = 256 * 1024;

/** Lets the host and the sandbox install into one project by turns. */
export const dependencies: Integration = {
  variables(_caller, { view, plan }, _policy, admitted) {
    const root = view.task?.copy ?? view.workspace;
    const all: Environment = Object.assign(
      view.spoilable.length > 0 ? { UV_PROJECT_ENVIRONMENT: `${INSIDE.home}/.local/share/venvs/${plan.id}` } : {},
      ...view.stores.map((store) => storeVariables(store, root, view.projects)),
    );
    return Object.fromEntries(Object.entries(all).filter(([name]) => !(name in admitted)));
  },
};

/** A variable would beat the project's own choice, which the host follows. */
function storeVariables({ name, path }: Store, root: string, projects: Project[]): Environment {
  const sets = (file: string, pattern: RegExp) =>
    existsSync(join(root, file)) && pattern.test(readAdvice(root, file, MAX_BYTES).toString());
  if (name === 'yarn') return sets('.yarnrc.yml', /^globalFolder:/m) ? {} : { YARN_GLOBAL_FOLDER: path };
  if (sets('pnpm-workspace.yaml', /^storeDir:/m) || sets('.npmrc', /^store-dir *=/m)) return {};
  // npm warns of the older name at every call, so that is given only where it may be needed.
  return { pnpm_config_store_dir: path, ...(mayBeOld(root, projects, path) && { npm_config_store_dir: path }) };
}
