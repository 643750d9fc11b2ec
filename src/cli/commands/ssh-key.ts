import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import { ensureSshKey, forgetHost, SSH_CAVEAT } from '../../integrations/ssh/keys.ts';
import { parseEntry } from '../../policy/entries.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import { SecretStore } from '../../secrets/store.ts';
import { auditOrWarn, policyChange } from '../../supervision/audit/record.ts';
import { currentCaller } from '../caller.ts';
import { define } from '../grammar.ts';
import { print } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'ssh-key',
    summary: "print the public half of lea's SSH key, making the key if need be",
    options: [new Option('--forget <host>', "forget a server's pinned keys, after it has changed them")],
    examples: ['lea ssh-key', 'lea ssh-key --forget git.corp.example'],
  }).action((options) => sshKey(options));
}

async function sshKey({ forget }: { forget?: string }): Promise<void> {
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
