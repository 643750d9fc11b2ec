import { statSync } from 'node:fs';
import { LIST_NAMES } from '../../config/lists.ts';
import type { Overrides } from '../../config/load.ts';
import { variableOf } from '../../config/variables.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { digest } from '../../system/digest.ts';

/** Names a sandbox from its start until it stops, or until a launch gives it other lists. Undefined when stopped. */
export function startOf(files: SandboxFiles, { configFile, variables, launch }: Overrides): string | undefined {
  const sealed = statSync(files.sealKey, { throwIfNoEntry: false })?.mtimeMs;
  const lists = LIST_NAMES.map((list) => variables[variableOf(`egress.${list}`) ?? '']);
  return sealed === undefined
    ? undefined
    : digest(JSON.stringify([files.id, sealed, configFile, lists, launch?.allow]));
}
