import { LeaError } from '../../errors.ts';
import { ensureSshKey, forgetHost, SSH_CAVEAT } from '../../integrations/ssh/ssh.ts';
import { parseEntry } from '../../policy/entries.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import { SecretStore } from '../../secrets/store.ts';
import { auditOrWarn, policyChange } from '../../supervision/audit/record.ts';
import { currentCaller } from '../caller.ts';
import { print } from '../output.ts';

export async function sshKey({ forget }: { forget?: string }): Promise<void> {
  const { paths, report } = currentCaller();
  if (forget !== undefined) {
    const entry = parseEntry(forget);
    if (!entry) throw new LeaError(`${forget} is not a host.`, 'Give it as HOST or HOST:PORT.', 'usage');
    await forgetHost(paths, entry);
    await auditOrWarn(currentCaller(), policyChange(`forget ${forget}`, 'ssh'));
    await applyEverywhere(paths);
    return print(`Forgot the keys of ${forget}. The next launch pins them afresh.`);
  }
  const stored = () => new SecretStore(paths.state).read().size;
  const before = stored();
  print(await ensureSshKey(paths));
  if (stored() > before) await auditOrWarn(currentCaller(), policyChange('create key', 'ssh'));
  await applyEverywhere(paths);
  report.note('add it to a repository as a deploy key, then run: lea egress allow --ssh HOST');
  report.warn(SSH_CAVEAT);
}
