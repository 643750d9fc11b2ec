import { statSync } from 'node:fs';
import { join } from 'node:path';
import { hasSecurityOption } from '../backends/docker/containers.ts';
import { noSubnetError, surveyNetworks } from '../backends/docker/networks.ts';
import { RELABEL_FIX } from '../backends/docker/selinux.ts';
import { pickSubnet } from '../backends/docker/subnets.ts';
import { homesDirectory, sandboxesDirectory } from '../sandbox/identity.ts';
import { type Check, fail, failure, ok, warn } from './finding.ts';

export const checkPools: Check = async ({ engine }) => {
  if (!engine) return [];
  const taken = (await surveyNetworks(engine.api)).taken;
  const first = pickSubnet(taken, 0);
  const hasRoom = first !== undefined && pickSubnet([...taken, first], 0) !== undefined;
  return [hasRoom ? ok('host.pools', 'Subnets are free for another sandbox.') : failure('host.pools', noSubnetError())];
};

export const checkSelinux: Check = ({ engine, resolved }) => {
  if (!engine || !resolved || !hasSecurityOption(engine.facts, 'selinux')) return [];
  if (resolved.settings.selinuxRelabel) return [ok('host.selinux', 'SELinux is on, and lea relabels the workspace.')];
  return [
    warn(
      'host.selinux',
      'SELinux is on, and will deny a sandbox a workspace that is not labelled for containers.',
      RELABEL_FIX,
    ),
  ];
};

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
