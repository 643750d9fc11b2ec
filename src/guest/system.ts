import { existsSync, readFileSync } from 'node:fs';
import type { Environment } from '../policy/environment.ts';
import { keptOfImage, withDirectories } from '../policy/image-environment.ts';
import { INSIDE, PACKAGE_MANAGERS } from '../policy/inside.ts';
import { SYSTEM_PATH } from '../system/programs.ts';

/** The guest's own variables, which are the image's, with those that its features have set. */
export function systemVariables(): Environment {
  const ofFeatures = existsSync(INSIDE.featureVariables) && JSON.parse(readFileSync(INSIDE.featureVariables, 'utf8'));
  return { ...process.env, ...ofFeatures };
}

/** A run's own variables, over the system's. `directory` is the guest's. */
export function overSystem(system: Environment, own: Environment, directory: string): Environment {
  // Only in front of a manager that is there, since scripts tell distributions apart by them.
  const standIns = Object.entries(PACKAGE_MANAGERS)
    .filter(([, names]) => names.some((name) => existsSync(`/usr/bin/${name}`)))
    .map(([family]) => `${directory}/${family}`);
  if (!existsSync(INSIDE.node)) {
    return { ...system, ...own, ...(own.PATH && { PATH: withDirectories(own.PATH, `${directory}/bin`, standIns) }) };
  }
  const added = [...standIns, ...(system.PATH ?? SYSTEM_PATH).split(':')];
  const PATH = withDirectories(own.PATH ?? SYSTEM_PATH, `${directory}/bin`, added);
  // Debian's login shells set PATH afresh, and the image's profile puts this back.
  return { ...keptOfImage(system, own), ...own, PATH, LEA_PATH: PATH };
}
