import { mkdirSync, rmSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import { writeShared } from '../../backends/shared-file.ts';
import { canSubstitute, hasImage } from '../../config/names.ts';
import { INSIDE } from '../../policy/inside.ts';
import { everWritable } from '../../sandbox/record.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import type { Integration } from '../integrations.ts';
import { type Gathered, gather, PATTERN_FILES, type Setting } from './gather.ts';
import { GIT_VARIABLES } from './host-git.ts';
import { formatSettings } from './settings-file.ts';

/** File times come from a coarser clock than Date's, which lags by up to a tick. */
const TICK_MS = 10;

/** What each sandbox's copy was last made from. */
const made = new Map<string, { sources: string[]; stamp: string }>();

/** The user's own git settings, below any that the sandbox's home or a repository has. */
export const git: Integration = {
  async prepare(caller, launch) {
    const { gitSettings } = launch.files;
    const last = made.get(gitSettings);
    if (last && last.stamp === stampOf(caller, launch, last.sources)) return undefined;
    made.delete(gitSettings);

    const { env, paths, report } = caller;
    const { workspace } = launch.place;
    const hostile = everWritable(paths, launch);
    const asked = Date.now() - TICK_MS;
    const gathered = await gather({ env, home: paths.home, workspace, hostile });
    for (const warning of gathered.warnings) report.warn(warning);
    write(launch, gathered);
    const { sources } = gathered;
    const stamp = stampOf(caller, launch, sources);
    // git may have read a file just before it changed.
    if (sources.every((path) => (statusOf(path)?.ctimeMs ?? 0) < asked)) made.set(gitSettings, { sources, stamp });
    return undefined;
  },

  variables: () => ({ GIT_CONFIG_SYSTEM: `${INSIDE.gitSettings}/config` }),

  forget: (files) => rmSync(files.gitSettings, { recursive: true, force: true }),
};

function write({ files, choice }: Launch, { settings, patterns }: Gathered): void {
  // Firejail shows a directory only where it is on the host.
  const inside = canSubstitute(choice.name) ? INSIDE.gitSettings : files.gitSettings;
  // An image may have settings of its own.
  const first: Setting[] = hasImage(choice.name) ? [{ key: 'include.path', value: '/etc/gitconfig' }] : [];
  mkdirSync(files.gitSettings, { recursive: true, mode: 0o700 });
  for (const [name, key] of Object.entries(PATTERN_FILES)) {
    const content = patterns.get(name) ?? '';
    writeShared(join(files.gitSettings, name), content);
    if (content.length > 0) first.push({ key, value: `${inside}/${name}` });
  }
  writeShared(join(files.gitSettings, 'config'), formatSettings([...first, ...settings]));
}

function stampOf({ env, paths }: Caller, { files, choice }: Launch, sources: string[]): string {
  const states = [...sources, join(files.gitSettings, 'config')].map(statusOf);
  return JSON.stringify([
    [choice.name, paths.home, ...['PATH', ...GIT_VARIABLES].map((name) => env[name])],
    states.map((status) => status && [status.ino, status.size, status.ctimeMs]),
  ]);
}

function statusOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
