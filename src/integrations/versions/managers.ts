import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { stringify } from 'smol-toml';
import type { Stocked } from '../../agents/store.ts';
import { LeaError } from '../../errors.ts';
import type { Environment } from '../../policy/environment.ts';
import { isWithin } from '../../policy/paths.ts';
import type { Declared } from '../../workspace/detect/versions.ts';
import type { Errand } from './errand.ts';
import type { Noted } from './records.ts';
import { versionIn } from './tools.ts';

/* How mise and npm are asked for one tool. They run in an errand, and are given nothing but a vetted declaration. */

export const MISE: Stocked = {
  name: 'mise',
  title: 'mise',
  package: `@jdxcode/mise-linux-${process.arch}`,
  version: '2026.9.15',
  program: `@jdxcode/mise-linux-${process.arch}/bin/mise`,
  fix: 'Check that npm can reach its registry, then run: lea build',
};

/** The user's `env.set` can change these. */
const MISE_DEFAULTS: Environment = {
  MISE_NODE_COMPILE: 'false',
  MISE_PYTHON_COMPILE: 'false',
  MISE_RUBY_COMPILE: 'false',
  // Their wrapper of npm calls mise, which runs do not have.
  MISE_NODE_NPM_SHIM: 'false',
  MISE_USE_VERSIONS_HOST_TRACK: 'false',
  MISE_DISABLE_UPDATE_WARNING: 'true',
  // These ask hosts of Sigstore's and of Azure's, which no preset has.
  MISE_GITHUB_ATTESTATIONS: 'false',
  MISE_SLSA: 'false',
  MISE_AQUA_GITHUB_ATTESTATIONS: 'false',
  MISE_AQUA_COSIGN: 'false',
  MISE_AQUA_SLSA: 'false',
};
/** These run a stranger's plugin or build script, which a project must not get run by naming it. */
const SCRIPTED_BACKENDS = 'asdf,vfox,cargo,go,gem,npm,pipx,pypi,spm,dotnet';
/** mise's own lines on how far it is. What installers say besides is advice for a home that no run has. */
const PROGRESS = /^mise [\u2591\u2588]|^ +\S+@\S+ /;
/** The most telling first. */
const CAUSES = [/^mise \u2717 .* failed: (.+)/, /^mise ERROR (.+)/, /^npm (?:error|ERR!) (?!code )(.+)/];

export interface Order {
  errand: Errand;
  declared: Declared;
  /** Its entry of the store, as the errand sees it. */
  destination: string;
  onProgress(line: string): void;
}

export async function fetchWithMise(order: Order, mise: string, isSetByUser: (name: string) => boolean) {
  const { errand, destination } = order;
  const { tool, version, components, targets } = order.declared;
  const file = join(errand.directory, 'tool.toml');
  writeFileSync(file, stringify({ tools: { [tool]: { version, ...(components && { components, targets }) } } }), {
    flag: 'wx',
  });
  const variables = Object.entries({
    ...Object.fromEntries(Object.entries(MISE_DEFAULTS).filter(([name]) => !isSetByUser(name))),
    MISE_GLOBAL_CONFIG_FILE: file,
    MISE_DISABLE_BACKENDS: SCRIPTED_BACKENDS,
    MISE_INSTALLS_DIR: destination,
    ...(tool === 'rust' && { RUSTUP_HOME: join(destination, 'rustup') }),
    NO_COLOR: '1',
  }).map(([name, value]) => `${name}=${value}`);
  const call = (...args: string[]) => succeed(order, ['env', ...variables, mise, ...args]);

  await call('install');
  // rustup's own programs would look for the toolchain in the run's home.
  const directories =
    tool === 'rust'
      ? [`${await call('exec', '--', 'rustc', '--print', 'sysroot')}/bin`]
      : (await call('bin-paths')).split('\n');
  const inside = directories.filter((path) => isWithin(path, destination) && !path.includes(':'));
  if (inside.length === 0) throw new LeaError('mise installed no program for it', '');
  const release = versionIn(await call('current', tool)) ?? version;
  return { release, directories: inside.map((path) => relative(destination, path)) } satisfies Noted<'fetched'>;
}

/** npm takes it from the user's registry. A hash is of what corepack would check. */
export async function fetchWithNpm(order: Order): Promise<Noted<'fetched'>> {
  const { destination } = order;
  const { tool, version, hash } = order.declared;
  const isModernYarn = tool === 'yarn' && !/^[01](\.|$)/.test(version);
  const name = isModernYarn ? '@yarnpkg/cli-dist' : tool;
  const check = async (file: string) => {
    const [algorithm, wanted] = hash?.split('.') ?? [];
    if (wanted === undefined || (await succeed(order, [`${algorithm}sum`, file])).startsWith(`${wanted} `)) return;
    throw new LeaError('the download does not have the hash that packageManager gives', 'Correct the hash.');
  };
  const archive = `./${(await succeed(order, ['npm', 'pack', '--loglevel=error', `${name}@${version}`])).split('\n').at(-1)}`;
  if (!isModernYarn) await check(archive);
  // pnpm's script puts its native program in place.
  const flags = [`--ignore-scripts=${tool !== 'pnpm'}`, '--no-audit', '--no-fund', '--loglevel=error'];
  await succeed(order, ['npm', 'install', '--global', `--prefix=${destination}`, ...flags, archive]);
  if (isModernYarn) await check(join(destination, 'lib/node_modules', name, 'bin/yarn.js'));
  return { release: versionIn(archive.replace(/\.tgz$/, '')) ?? version, directories: ['bin'] };
}

async function succeed({ errand, onProgress }: Order, command: string[]): Promise<string> {
  const { code, stdout, said } = await errand.run(command, (line) => PROGRESS.test(line) && onProgress(line));
  if (code === 0) return stdout.trim();
  throw new LeaError(causeIn(said) ?? `its installer exited with ${code}`, '');
}

function causeIn(said: string[]): string | undefined {
  const found = CAUSES.flatMap((pattern) => said.flatMap((line) => pattern.exec(line)?.[1] ?? []));
  return found[0] ?? said.at(-1);
}
