import { isDeepStrictEqual } from 'node:util';
import { readPolicy } from '../../protocol/policy.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';

/** Gives a function that tells whether the sandbox's published policy has changed since this call. */
export function watchPolicy(files: SandboxFiles): () => boolean {
  const read = () => {
    const policy = readPolicy(files)?.policy;
    // The machine's addresses come and go with its networks, which is nobody's decision.
    return policy && { ...policy, egress: { ...policy.egress, ownAddresses: [] } };
  };
  const before = read();
  return () => !isDeepStrictEqual(before, read());
}
