import { accessSync, constants, readFileSync, statSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { expandHome } from '../../config/paths.ts';
import type { HostEnvironment } from '../../policy/environment.ts';
import { lineage } from '../../policy/paths.ts';

/* Where the host's package managers keep their downloads, worked out as they do it. None of them is run. */

const MAX_BYTES = 256 * 1024;
const IS_MAC = process.platform === 'darwin';

/** `home` is as the user names it, since pnpm and Yarn resolve no link in it. */
export function pnpmStore(env: HostEnvironment, home: string, workspace: string): string {
  const settings = join(env.XDG_CONFIG_HOME || join(home, IS_MAC ? 'Library/Preferences' : '.config'), 'pnpm');
  const chosen =
    variable(env, 'pnpm_config_store_dir') ??
    variable(env, 'npm_config_store_dir') ??
    settingIn(join(settings, 'config.yaml'), /^storeDir: +(.+)$/m) ??
    settingIn(join(home, '.npmrc'), /^store-dir *= *(.+)$/m) ??
    settingIn(join(settings, 'rc'), /^store-dir *= *(.+)$/m);
  if (chosen) return resolve(workspace, expandHome(chosen, home)).replace(/\/v\d+$/, '');
  const data = env.PNPM_HOME || join(env.XDG_DATA_HOME || join(home, IS_MAC ? 'Library' : '.local/share'), 'pnpm');
  return storeOnOtherDisk(workspace, resolve(workspace, data)) ?? resolve(workspace, data, 'store');
}

export function yarnFolder(env: HostEnvironment, home: string): string {
  const chosen = env.YARN_GLOBAL_FOLDER || settingIn(join(home, '.yarnrc.yml'), /^globalFolder: +(.+)$/m);
  if (chosen) return resolve(home, expandHome(chosen, home));
  const data = env.XDG_DATA_HOME;
  return data && isAbsolute(data) ? join(data, 'yarn/berry') : join(home, '.yarn/berry');
}

/** Where no hard link reaches its home, pnpm goes as high on the project's own disk as it may write. */
function storeOnOtherDisk(workspace: string, data: string): string | undefined {
  const device = deviceOf(workspace);
  if (device === undefined || device === lineage(data).map(deviceOf).find(Boolean)) return undefined;
  const top = lineage(workspace).findLast((path) => deviceOf(path) === device && isWritable(path));
  return top === undefined || top === workspace ? undefined : join(top, '.pnpm-store');
}

function variable(env: HostEnvironment, name: string): string | undefined {
  return env[name] || env[name.toUpperCase()] || undefined;
}

function settingIn(file: string, pattern: RegExp): string | undefined {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.size > MAX_BYTES) return undefined;
    const value = pattern.exec(readFileSync(file, 'utf8'))?.[1]?.trim();
    return value?.replace(/^(["'])(.*)\1$/, '$2').replace(/^\$\{HOME\}/, '~');
  } catch {
    return undefined;
  }
}

function deviceOf(path: string): number | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false })?.dev;
  } catch {
    return undefined;
  }
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
