import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { readTextFile } from '../../config/text-file.ts';
import { LeaError, messageOf } from '../../errors.ts';
import { isWithin } from '../../policy/paths.ts';
import { plainText } from '../../policy/text.ts';
import { writableAt } from '../../policy/writable.ts';
import { checkKeyCommand, type HostSide, outputOf } from '../../secrets/key-command.ts';
import { parseStored } from '../../system/files.ts';
import { waypoints } from '../../system/links.ts';
import type { Host } from '../backend.ts';
import type { ClusterAddress } from './address.ts';
import type { Transport } from './client.ts';
import {
  CHECK_KUBECONFIG,
  type ClusterEntry,
  filesOf,
  type Plugin,
  readContext,
  type UserEntry,
} from './kubeconfig.ts';

export interface Login {
  transport: Transport;
  /** In milliseconds since 1970, if a plugin says. */
  expires: number | undefined;
}

const credentialSchema = z.object({
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.string().nullish(),
    })
    .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData)),
});

/** Reads the kubeconfig as it is now, and asks its plugin. */
export async function logIn(address: ClusterAddress, host: Host): Promise<Login> {
  const side = { env: host.env, home: host.paths.home, hostile: host.writable?.() ?? [] };
  refuseWritable(address.kubeconfig, side);
  const context = readContext(address.kubeconfig, address.context);
  refuseWritable(filesOf(context), side);
  const { cluster, user } = context;
  // The client would run these itself, with this process's environment and no limit of time.
  const { exec, 'auth-provider': _, ...plain } = user;
  const token = tokenOf(user);
  const hasOwn = token || user['client-certificate'] || user['client-certificate-data'];
  const [{ openTransport }, given] = await Promise.all([
    import('./client.ts'),
    exec && !hasOwn ? askPlugin(exec, cluster, side) : undefined,
  ]);
  const credentials = {
    token: given?.token ?? token,
    ...(given?.clientCertificateData && {
      'client-certificate-data': Buffer.from(given.clientCertificateData).toString('base64'),
      'client-key-data': Buffer.from(given.clientKeyData ?? '').toString('base64'),
    }),
  };
  const headers = {
    'Content-Type': 'application/json',
    'User-Agent': 'lea',
    ...(user['as-uid'] && { 'Impersonate-Uid': user['as-uid'] }),
    ...(user['as-groups']?.length && { 'Impersonate-Group': user['as-groups'] }),
  };
  const transport = await openTransport(cluster, { ...plain, ...credentials }, headers).catch((error) => {
    throw unusable(address, error);
  });
  return { transport, expires: Date.parse(given?.expirationTimestamp ?? '') || undefined };
}

export function unusable({ context }: ClusterAddress, error: unknown): LeaError {
  const cause = `The context "${plainText(context)}" cannot be used: ${plainText(messageOf(error))}.`;
  return new LeaError(cause, CHECK_KUBECONFIG);
}

function refuseWritable(paths: string[], { home, hostile }: HostSide): void {
  for (const path of paths) {
    const holder = writableAt(path, isWithin, { home, writable: hostile, waypoints });
    if (!holder) continue;
    const fix = 'A kubeconfig can name programs to run. Keep yours, and its files, outside every workspace.';
    throw new LeaError(`${path} leads into ${holder}, which a sandbox can write.`, fix);
  }
}

function tokenOf({ token, tokenFile, 'auth-provider': provider }: UserEntry): string | undefined {
  if (provider && provider.name !== 'oidc') {
    const fix = "Log in again with your cloud's current tools, which write an exec plugin in its place.";
    throw new LeaError(`The kubeconfig uses the auth-provider "${plainText(provider.name)}", which lea lacks.`, fix);
  }
  // Renewing it is left to kubectl, which saves the new refresh token.
  if (provider) return provider.config?.['id-token'] ?? undefined;
  const found = ((tokenFile && readTextFile(tokenFile)) || token)?.trim();
  if (found || !tokenFile) return found;
  throw new LeaError(`There is no token in ${tokenFile}.`, CHECK_KUBECONFIG);
}

async function askPlugin(plugin: Plugin, cluster: ClusterEntry, side: HostSide) {
  const label = "The kubeconfig's plugin";
  const command = (name: string) => ({ label, fix: '', command: [name, ...(plugin.args ?? [])] });
  const { program } = checkKeyCommand(command(plugin.command), side);
  const own = Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value]));
  const { args, env } = checkKeyCommand(command(program), { ...side, env: { ...side.env, ...own } });
  const KUBERNETES_EXEC_INFO = JSON.stringify({
    apiVersion: plugin.apiVersion,
    kind: 'ExecCredential',
    spec: { interactive: false, cluster: plugin.provideClusterInfo ? clusterInfo(cluster) : undefined },
  });
  const { stdout, failure, lastWords } = await outputOf({ program, args, env: { ...env, KUBERNETES_EXEC_INFO } });
  const credential = failure === undefined ? parseStored(stdout, credentialSchema) : undefined;
  if (credential) return credential.status;
  throw new LeaError(
    `${label} ${plainText(plugin.command)} ${failure ?? 'printed no credential'}${lastWords && `: ${lastWords}`}.`,
    'lea gives it no terminal. Log in until kubectl works, and try again.',
  );
}

function clusterInfo({ extensions, 'certificate-authority': file, ...cluster }: ClusterEntry) {
  return {
    ...cluster,
    ...(file && { 'certificate-authority-data': readFileSync(file, 'base64') }),
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}
