import { join } from 'node:path';
import type { SandboxPlan } from '../backends/backend.ts';
import { inputDirectories, OWN_DIRECTORY, refuseWritableInputs } from '../backends/build-context.ts';
import type { Paths } from '../config/paths.ts';
import { trustDirectory } from '../config/trusted.ts';
import { LeaError } from '../errors.ts';
import { isWithin } from '../policy/paths.ts';
import { namesIn } from '../system/files.ts';
import { realPath } from '../system/links.ts';
import { knownSandboxes, writableBy } from './record.ts';
import { pathsIn } from './trust/files.ts';

/** What a backend cannot tell from its own plan: whether another sandbox writes there, or lea keeps keys there. */
export function checkDockerfile(paths: Paths, { image, workspace }: SandboxPlan): void {
  const [untrusted] = pathsIn(image, workspace);
  if (untrusted !== undefined) {
    throw new LeaError(
      `The image is to be built from ${join(workspace, untrusted)}, which you have not trusted.`,
      'To review it: lea trust',
    );
  }
  const directories = inputDirectories(image);
  if (directories.length === 0) return;
  const state = namesIn(paths.state)
    .map((name) => join(paths.state, name))
    .filter((path) => path !== trustDirectory(paths));
  refuseWritableInputs(image, [...state, ...knownSandboxes(paths).flatMap(({ record }) => writableBy(record))]);
  const held = [paths.configFile, paths.variablesFile].find((file) =>
    directories.some((directory) => isWithin(realPath(file), directory)),
  );
  if (held) throw new LeaError(`The image's build could be sent ${held}, which can hold keys.`, OWN_DIRECTORY);
}
