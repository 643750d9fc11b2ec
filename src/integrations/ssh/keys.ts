import { execFile } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import * as z from 'zod';
import { lockPath, type Paths } from '../../config/paths.ts';
import type { Entry } from '../../policy/entries.ts';
import { fingerprint, Identity } from '../../policy/ssh/keys.ts';
import { type HostKey, keysFor, knownHostName } from '../../policy/ssh/known-hosts.ts';
import { hostKeySchema } from '../../protocol/policy.ts';
import type { Caller } from '../../sandbox/target.ts';
import { SecretStore } from '../../secrets/store.ts';
import { ifPresent, readStored, writeStored } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';

export const SSH_CAVEAT =
  "SSH goes round lea's branch and repository rules: its key can do all that the server lets it";

export const STORE_NAME = 'ssh';
const pinsSchema = z.object({ version: z.literal(1), keys: z.array(hostKeySchema) });

/** The public half of lea's SSH key, which is made on first use. */
export function ensureSshKey(paths: Paths): Promise<string> {
  return withLock(lockPath(paths, 'ssh'), async () => {
    const store = new SecretStore(paths.state);
    const existing = store.read().get(STORE_NAME);
    const secret =
      existing ?? generateKeyPairSync('ed25519').privateKey.export({ format: 'der', type: 'pkcs8' }).toString('base64');
    if (existing === undefined) await store.set(STORE_NAME, secret);
    return new Identity(secret).line;
  });
}

/** Asks each host that nobody has met yet for its keys, and holds it to them from then on. */
export async function pinNewHosts({ paths, report }: Caller, hosts: Entry[]): Promise<void> {
  for (const entry of hosts.filter((host) => pinnedKeys(paths, knownHostName(host)).length === 0)) {
    const host = knownHostName(entry);
    const scanned = keysFor(host, await scan(entry));
    if (scanned.length === 0) {
      report.warn(
        `SSH to ${host} will fail: its keys could not be fetched. Connect once with ssh on the host, or add it to ~/.ssh/known_hosts`,
      );
      continue;
    }
    await changePins(paths, (keys) => (keys.some((key) => key.host === host) ? keys : [...keys, ...scanned]));
    const shown = scanned.map(({ type, key }) => `\n  ${type} ${fingerprint(Buffer.from(key, 'base64'))}`);
    report.warn(
      `pinned the keys of ${host} on first sight; compare them with those that it publishes:${shown.join('')}`,
    );
  }
}

export function forgetHost(paths: Paths, entry: Entry): Promise<void> {
  return changePins(paths, (keys) => keys.filter(({ host }) => host !== knownHostName(entry)));
}

/** What the user's own ssh trusts comes first, so a change of key that they have accepted applies here too. */
export function pinnedKeys(paths: Paths, host: string): HostKey[] {
  const files = [join(paths.home, '.ssh', 'known_hosts'), '/etc/ssh/ssh_known_hosts'];
  const known = keysFor(host, files.map((file) => ifPresent(() => readFileSync(file, 'utf8'))).join('\n'));
  return known.length > 0 ? known : readPins(paths).filter((key) => key.host === host);
}

async function scan({ host, port = 22 }: Entry): Promise<string> {
  const program = findProgram('ssh-keyscan', SYSTEM_PATH);
  const scanning =
    program && promisify(execFile)(program, ['-T', '5', '-p', String(port), '--', host], { cwd: '/', env: {} });
  return scanning
    ? scanning.then(
        ({ stdout }) => stdout,
        () => '',
      )
    : '';
}

function readPins(paths: Paths): HostKey[] {
  return readStored(pinsPath(paths), pinsSchema, 'Delete it, and lea pins each host afresh.')?.keys ?? [];
}

function changePins(paths: Paths, change: (keys: HostKey[]) => HostKey[]): Promise<void> {
  return withLock(lockPath(paths, 'ssh'), () => {
    const file: z.infer<typeof pinsSchema> = { version: 1, keys: change(readPins(paths)) };
    writeStored(pinsPath(paths), file, { durable: true });
  });
}

function pinsPath(paths: Paths): string {
  return join(paths.state, 'ssh-hosts.json');
}
