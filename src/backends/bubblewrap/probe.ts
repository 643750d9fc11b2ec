import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { LeaError } from '../../errors.ts';
import { ifPresent } from '../../system/files.ts';
import { NAMESPACES } from './arguments.ts';

/** Throws if bubblewrap cannot work here at all. */
export async function checkBubblewrap(program: string): Promise<void> {
  const said = await trySandbox(program);
  if (said !== undefined) throw diagnose(said, program, readSysctl);
}

/** Tries an empty sandbox with these options. Gives what bubblewrap said if it failed. */
export async function trySandbox(program: string, options: string[] = []): Promise<string | undefined> {
  try {
    const args = [...NAMESPACES, ...options, '--ro-bind', '/', '/', '--proc', '/proc', '/bin/sh', '-c', ':'];
    await promisify(execFile)(program, args, { env: {}, cwd: '/' });
    return undefined;
  } catch (error) {
    return (error as { stderr?: string }).stderr?.trim() || String(error);
  }
}

function readSysctl(name: string): string | undefined {
  return ifPresent(() => readFileSync(`/proc/sys/${name.replaceAll('.', '/')}`, 'utf8').trim());
}

/** Why bubblewrap cannot make a sandbox here, and what lets it. */
export function diagnose(said: string, program: string, sysctl: typeof readSysctl): LeaError {
  const fail = (cause: string, fix: string) =>
    new LeaError(
      `bubblewrap cannot make a sandbox: ${cause}.\n${said}`,
      `${fix}\nOr install Docker Engine, which lea then uses.\nOr install Firejail, which needs no user namespace, and use --backend firejail.`,
    );

  if (sysctl('kernel.apparmor_restrict_unprivileged_userns') === '1') {
    const profile = `abi <abi/4.0>, profile lea-bwrap ${program} flags=(unconfined) { userns, }`;
    return fail(
      'AppArmor forbids user namespaces',
      `Allow them for bubblewrap alone:\n  echo '${profile}' | sudo tee /etc/apparmor.d/lea-bwrap\n  sudo apparmor_parser -r /etc/apparmor.d/lea-bwrap`,
    );
  }
  for (const [name, value] of Object.entries({
    'kernel.unprivileged_userns_clone': 1,
    'user.max_user_namespaces': 15000,
  })) {
    if (sysctl(name) === '0')
      return fail('user namespaces are switched off', `Switch them on: sudo sysctl ${name}=${value}`);
  }
  return fail('the system refused it', 'If lea is itself in a container, run it on the host.');
}
