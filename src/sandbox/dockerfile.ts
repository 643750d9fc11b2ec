import type { SandboxPlan } from '../backends/backend.ts';
import { inputDirectories, OWN_DIRECTORY, refuseWritableInputs } from '../backends/build-context.ts';
import type { Paths } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { isWithin } from '../policy/paths.ts';
import { realPath } from '../system/links.ts';
import { knownSandboxes, writableBy } from './record.ts';

/** What a backend cannot tell from its own plan: whether another sandbox writes there, or lea keeps keys there. */
export function checkDockerfile(paths: Paths, { image }: SandboxPlan): void {
  const directories = inputDirectories(image);
  if (directories.length === 0) return;
  refuseWritableInputs(image, [paths.state, ...knownSandboxes(paths).flatMap(({ record }) => writableBy(record))]);
  const held = [paths.configFile, paths.variablesFile].find((file) =>
    directories.some((directory) => isWithin(realPath(file), directory)),
  );
  if (held) throw new LeaError(`The image's build could be sent ${held}, which can hold keys.`, OWN_DIRECTORY);
}
