import { statSync } from 'node:fs';
import { join } from 'node:path';
import { fail, ok, warn } from '../backends/diagnosis.ts';
import { homesDirectory, sandboxesDirectory } from '../sandbox/identity.ts';
import type { Check } from './groundwork.ts';

const [OTHERS_WRITE, OTHERS_ANYTHING] = [0o022, 0o077];

export const checkFileModes: Check = ({ caller: { paths } }) => {
  const forbidden: [string, number][] = [
    ...[paths.settings, paths.configFile, paths.variablesFile, paths.state].map((path): [string, number] => [
      path,
      OTHERS_WRITE,
    ]),
    [sandboxesDirectory(paths), OTHERS_ANYTHING],
    [homesDirectory(paths), OTHERS_ANYTHING],
    [join(paths.state, 'keys', 'store.key'), OTHERS_ANYTHING],
  ];
  const findings = forbidden.flatMap(([path, bits]) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats && stats.uid !== 0 && stats.uid !== process.getuid?.()) {
      return fail('files.modes', `${path} belongs to another user.`, `sudo chown "$USER" '${path}'`);
    }
    if (!stats || (stats.mode & bits) === 0) return [];
    // Many systems give each user a group of their own, and let it write their files.
    const finding = (stats.mode & bits) === 0o020 ? warn : fail;
    const isWrite = bits === OTHERS_WRITE;
    const cause = `${finding === warn ? 'Its group' : 'Other users'} can ${isWrite ? 'change' : 'read'} ${path}.`;
    return finding('files.modes', cause, `chmod go-${isWrite ? 'w' : 'rwx'} '${path}'`);
  });
  return findings.length > 0
    ? findings
    : [ok('files.modes', "No other user can change lea's settings or read its keys.")];
};
