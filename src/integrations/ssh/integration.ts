import { parseEntry } from '../../policy/entries.ts';
import { knownHostName } from '../../policy/ssh/known-hosts.ts';
import { SSH_KEY } from '../../protocol/policy.ts';
import type { Integration } from '../integrations.ts';
import { pinNewHosts, pinnedKeys, SSH_CAVEAT, STORE_NAME } from './keys.ts';

export const ssh: Integration = {
  async prepare(caller, { resolved }) {
    const hosts = resolved.settings.egress.gitSsh.flatMap((text) => parseEntry(text) ?? []);
    await pinNewHosts(caller, hosts);
    return undefined;
  },

  /** The keys of its SSH hosts, and lea's own key only if it has any. */
  policy(policy, { paths, stored }) {
    const { [SSH_KEY]: _earlier, ...secrets } = policy.secrets;
    const hosts = policy.egress.gitSsh;
    const key = hosts.length > 0 ? stored.get(STORE_NAME) : undefined;
    const hostKeys = hosts.flatMap((host) => pinnedKeys(paths, knownHostName(host)));
    return { ...policy, hostKeys, secrets: key === undefined ? secrets : { ...secrets, [SSH_KEY]: key } };
  },

  caveat: ({ egress }) => (egress.gitSsh.length > 0 ? SSH_CAVEAT : undefined),
};
