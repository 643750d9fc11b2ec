import type { SandboxPlan } from '../backends/backend.ts';
import { contextDirectory, OWN_DIRECTORY, refuseWritableDockerfile } from '../backends/build-context.ts';
import type { Paths } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { isWithin } from '../policy/paths.ts';
import { realPath } from '../system/links.ts';
import { knownSandboxes, writableBy } from './record.ts';

/** What a backend cannot tell from its own plan: whether another sandbox writes there, or lea keeps keys there. */
export function checkDockerfile(paths: Paths, { image: { dockerfile } }: SandboxPlan): void {
  if (dockerfile === null) return;
  refuseWritableDockerfile(dockerfile, [
    paths.state,
    ...knownSandboxes(paths).flatMap(({ record }) => writableBy(record)),
  ]);
  const context = contextDirectory(dockerfile);
  const held = [paths.configFile, paths.variablesFile].find((file) => isWithin(realPath(file), context));
  if (held)
    throw new LeaError(`image.dockerfile: the build would be sent ${held}, which can hold keys.`, OWN_DIRECTORY);
}
