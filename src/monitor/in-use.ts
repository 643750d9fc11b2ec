import { LeaError } from '../errors.ts';
import type { Change } from '../sandbox/diff.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';

/* Why a sandbox that has runs cannot take a launch. */

export function busyError(
  { id }: SandboxFiles,
  { differences, mustRestart }: Extract<Change, { step: 'refuse' }>,
): LeaError {
  const names = differences.map((name) => (name === 'egress.unknown' ? `${name} (--ask)` : name));
  return new LeaError(
    `The sandbox ${id} is in use, and this launch differs from it in ${names.join(', ')}.`,
    `${mustRestart ? 'It must start again. Wait' : 'Launch with the same settings, wait'} for its runs to end, or end them with: lea stop`,
  );
}

export function otherVersionError({ id }: SandboxFiles): LeaError {
  return new LeaError(
    `The sandbox ${id} is in use by another version of lea.`,
    'Wait for its runs to end, or end them with: lea stop',
  );
}
