import { builderFor } from '../backends/builder.ts';
import { UnknownPackages } from '../backends/image.ts';
import { openBackend } from '../backends/select.ts';
import { PACKAGE_NAME } from '../config/image.ts';
import { loadSettings } from '../config/load.ts';
import { hasImage } from '../config/names.ts';
import { lockPath } from '../config/paths.ts';
import { changeGeneral, changeSection } from '../config/section-lists.ts';
import { downloadProxy } from '../config/upstream.ts';
import { LeaError } from '../errors.ts';
import { auditOrWarn, policyChange } from '../supervision/audit/record.ts';
import { withLock } from '../system/lock.ts';
import { findProgram, SYSTEM_PATH } from '../system/programs.ts';
import { checkExposure } from './exposure.ts';
import { describeLaunch } from './resolve.ts';
import { currentRuns } from './state.ts';
import { type Caller, findTarget, type SandboxOptions } from './target.ts';

const SETTING = 'image.packages';
const HOST_MANAGERS = { 'apt-get': 'install', dnf: 'install', zypper: 'install', pacman: '-S', apk: 'add' };

export interface Installed {
  workspace: string;
  /** The settings file. */
  file: string;
  /** How many runs the sandbox has, which keep the image that they started in. */
  runs: number;
}

/** Builds the image with these packages, and only then saves them, for the workspace or for all. */
export async function installPackages(
  caller: Caller,
  options: SandboxOptions & { all?: boolean },
  names: string[],
): Promise<Installed> {
  const odd = names.find((name) => !PACKAGE_NAME.test(name));
  if (odd !== undefined) {
    throw new LeaError(`${odd} is not the name of a package.`, 'Give NAME, or for apt, NAME=VERSION.', 'usage');
  }
  const { paths } = caller;
  const target = findTarget(caller, options);
  // A section for the home directory, say, would reach every project in it.
  if (!options.all) checkExposure(caller, target);
  const { resolved, choice, plan, files } = describeLaunch(caller, target);
  if (!hasImage(choice.name)) throw installOnHost(choice.name, names);

  // Another version of a package makes way.
  const stem = (name: string) => name.split('=')[0];
  const remove = plan.image.packages.filter((old) => !names.includes(old) && names.map(stem).includes(stem(old)));
  const packages = [...new Set([...plan.image.packages.filter((old) => !remove.includes(old)), ...names])];
  const backend = await openBackend(builderFor(choice, caller), caller);
  const wanted = { ...plan, image: { ...plan.image, packages } };
  backend.check(wanted);
  await backend.prepare(wanted, downloadProxy(resolved, caller.env)).catch((error) => {
    if (!(error instanceof UnknownPackages) || !error.names.some((name) => names.map(stem).includes(name))) throw error;
    const cause = `${error.manager} cannot find ${error.names.join(', ')}, so nothing was saved.`;
    throw new LeaError(cause, `${UnknownPackages.CHECK}.`);
  });

  const { place, overrides } = target;
  await withLock(lockPath(paths, 'settings'), () => {
    const change = { add: names, remove };
    if (options.all) changeGeneral(paths, overrides.configFile, SETTING, change);
    // A section's own list can hide the general one.
    const listed = loadSettings(paths, overrides, place).settings.image.packages;
    const holds = names.every((name) => listed.includes(name)) && !remove.some((name) => listed.includes(name));
    if (!holds) changeSection(paths, place, overrides.configFile, { [SETTING]: change });
  });
  await auditOrWarn(caller, policyChange(`add ${names.join(' ')}`, SETTING, options.all ? '' : files.id));
  if (choice.name === 'kubernetes')
    caller.report.warn('the cluster lacks the new image. Run: lea build --backend kubernetes');
  return {
    workspace: place.workspace,
    file: overrides.configFile ?? paths.configFile,
    runs: currentRuns(files).length,
  };
}

function installOnHost(backend: string, names: string[]): LeaError {
  const found = Object.entries(HOST_MANAGERS).find(([manager]) => findProgram(manager, SYSTEM_PATH));
  return new LeaError(
    `A ${backend} sandbox has no image: it shows this machine's programs.`,
    found
      ? `Install them here: sudo ${[...found, ...names].join(' ')}`
      : "Install them with this machine's package manager.",
  );
}
