import profile from '../../../seccomp/profile.json' with { type: 'json' };
import { LeaError } from '../../errors.ts';
import { type Architecture, compileFilter, type Rule } from './bpf.ts';

export const ARCHITECTURES: Partial<Record<string, Architecture>> = { x64: 'amd64', arm64: 'arm64' };

export function hostArchitecture(): Architecture {
  const known = ARCHITECTURES[process.arch];
  if (known) return known;
  throw new LeaError(`lea has no seccomp filter for ${process.arch}.`, 'Use an x86-64 or arm64 machine.');
}

const [TIOCSTI, TIOCLINUX] = [0x5412, 0x541c];

// No program may type into another run's terminal. The kernel ignores a request's high bits.
const NO_TYPING: Rule[] = [TIOCSTI, TIOCLINUX].map((request) => ({
  names: ['ioctl'],
  action: 'SCMP_ACT_ERRNO',
  args: [{ index: 1, op: 'SCMP_CMP_MASKED_EQ', value: 0xffff_ffff, valueTwo: request }],
}));

/** lea's seccomp profile, for a sandbox with no engine to apply it. */
export function sandboxFilter(architecture: Architecture): Buffer {
  return compileFilter([...NO_TYPING, ...profile.syscalls], architecture);
}
