import { statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { type Settings, settingsOf } from './config-text.ts';
import type { Checkout } from './repository.ts';
import type { Sides } from './sides.ts';
import { follow } from './worktree.ts';

export interface UserSettings {
  local: Settings;
  worktree: Settings;
  /** Every file that had a say, or would have if it were there. */
  sources: string[];
  /** What they make git run or read in the workspace. */
  held: string[];
}

/** Asks git for the settings in effect in one of the user's checkouts. */
export async function readUserSettings(
  { git, host, options }: Sides,
  checkout: Checkout | undefined,
): Promise<UserSettings> {
  const output = await git(checkout?.entry)(['config', '--list', '-z', '--includes', '--show-scope', '--show-origin']);
  const all = [...output.toString().matchAll(/([^\0]*)\0([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g)]
    .map(([, scope, origin = '', key = '', value = 'true']) => ({
      scope,
      file: origin.replace(/^file:/, ''),
      key,
      value,
    }))
    .filter(({ scope }) => scope !== 'command');
  const inScope = (wanted: string) =>
    settingsOf(all.filter(({ scope }) => scope === wanted).map(({ key, value }) => [key, value]));
  const { HOME = '/', XDG_CONFIG_HOME = join(HOME, '.config') } = options.env;
  const pathFrom = (directory: string, value: string) =>
    resolve(
      directory,
      value.replace(/^~(?=\/|$)/, () => HOME),
    );

  const included = all
    .filter(({ key }) => /^include(if\..*)?\.path$/.test(key))
    .map(({ file, value }) => pathFrom(dirname(file), value));
  const last = (wanted: string) => all.findLast(({ key }) => key === wanted)?.value ?? '';
  const monitor = /^(true|false|yes|no|on|off|0|1|)$/i.test(last('core.fsmonitor'))
    ? []
    : last('core.fsmonitor').split(/\s+/);
  // The monitor is a command line, in which a word with a slash may be a script.
  const programs = [
    last('core.hookspath'),
    ...monitor.filter((word) => word.includes('/')).map((word) => word.replace(/^["']|["']$/g, '')),
  ];
  const acted = [
    ...all.map(({ file }) => file),
    ...included,
    ...programs.filter(Boolean).map((value) => pathFrom(checkout?.root ?? host.path, value)),
  ];
  const held = [...new Set(acted)].flatMap((path) => [path, follow('/', path) ?? path]);
  const standard = [
    join(host.path, 'config'),
    join(host.path, checkout?.entry ?? '', 'config.worktree'),
    join(HOME, '.gitconfig'),
    join(XDG_CONFIG_HOME, 'git/config'),
  ];
  return {
    local: inScope('local'),
    worktree: inScope('worktree'),
    sources: [...new Set([...standard, ...all.map(({ file }) => file), ...included])],
    held: held.filter((path) => isWithin(path, options.workspace) && !isWithin(path, host.path)),
  };
}

export function stampOf(path: string): string {
  try {
    const { ino, size, ctimeNs } = statSync(path, { bigint: true });
    return `${ino} ${size} ${ctimeNs}`;
  } catch {
    return '';
  }
}
