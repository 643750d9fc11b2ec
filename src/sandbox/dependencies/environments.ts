import { dirname, join } from 'node:path';
import type { Host } from '../../backends/backend.ts';
import { showsHostProgram } from '../../backends/host-programs.ts';
import { type BackendName, hasImage } from '../../config/names.ts';
import { DEFAULTS, type Settings } from '../../config/schema.ts';
import { childOf } from '../../system/names.ts';
import type { Project } from '../../workspace/dependencies/projects.ts';
import {
  environmentsIn,
  hostInterpreter,
  type PythonEnvironment,
  pythonDirectories,
} from '../../workspace/dependencies/python.ts';
import { statusAt } from '../../workspace/listing.ts';

/** What the standard image has in /usr/bin. */
export const IMAGE_PYTHON = '3.13';

interface Setting {
  workspace: string;
  projects: Project[];
  backend: BackendName;
  image: Settings['image'];
}

/** The host's Python environments that cannot work inside, where uv would delete them to make its own. */
export function unfitEnvironments(host: Pick<Host, 'env' | 'paths'>, setting: Setting): string[] {
  const { workspace, projects, backend, image } = setting;
  const isUnfit = (environment: PythonEnvironment) => {
    const interpreter = hostInterpreter(environment);
    // It is of no use to the host, so there is nothing to spoil.
    if (interpreter === undefined) return false;
    if (!hasImage(backend)) return !showsHostProgram(host, workspace, interpreter);
    const isStandard = process.platform === 'linux' && image.base === DEFAULTS.image.base;
    return !(isStandard && dirname(interpreter) === '/usr/bin' && environment.version === IMAGE_PYTHON);
  };
  return pythonDirectories(projects).flatMap((directory) => {
    const present = environmentsIn(workspace, directory);
    const unfit = present.filter(isUnfit).map(({ path }) => path);
    const own = childOf(directory, '.venv');
    // uv would make one for the image's Python, which the host's uv would then delete.
    const isToCome =
      hasImage(backend) &&
      !present.some(({ path }) => path === own) &&
      statusAt(join(workspace, directory, 'uv.lock')) !== undefined;
    return isToCome ? [...unfit, own] : unfit;
  });
}
