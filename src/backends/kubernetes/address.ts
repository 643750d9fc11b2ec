import { delimiter, isAbsolute, join, resolve } from 'node:path';
import * as z from 'zod';
import type { KubernetesSettings } from '../../config/kubernetes.ts';
import { LeaError } from '../../errors.ts';
import type { HostEnvironment } from '../../policy/environment.ts';
import { plainText } from '../../policy/text.ts';
import { parseStored } from '../../system/files.ts';
import { readContext } from './kubeconfig.ts';

const NAMESPACE = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

const addressSchema = z.object({
  kubeconfig: z.array(z.string()),
  context: z.string(),
  namespace: z.string().regex(NAMESPACE),
});

/** Where a sandbox is. It stays there when the user's current context changes. */
export type ClusterAddress = z.infer<typeof addressSchema>;

export function findCluster(
  settings: Pick<KubernetesSettings, 'context' | 'namespace'>,
  env: HostEnvironment,
  home: string,
  cwd = env.PWD,
): ClusterAddress {
  const listed = (env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const kubeconfig = (listed.length > 0 ? listed : [join(home, '.kube/config')]).map((path) => {
    if (isAbsolute(path) || cwd) return resolve(cwd ?? '/', path);
    throw new LeaError(`KUBECONFIG has the relative path ${plainText(path)}.`, 'Give its whole path.');
  });
  const context = readContext(kubeconfig, settings.context);
  const namespace = settings.namespace ?? context.namespace ?? 'default';
  if (!NAMESPACE.test(namespace)) {
    const fix = 'Set kubernetes.namespace to a name of lower-case letters, digits and dashes.';
    throw new LeaError(`"${plainText(namespace)}" cannot be the name of a namespace.`, fix);
  }
  return { kubeconfig, context: context.name, namespace };
}

export function formatAddress({ context, namespace, kubeconfig }: ClusterAddress): string {
  return JSON.stringify({ context, namespace, kubeconfig });
}

export function parseAddress(endpoint: string): ClusterAddress {
  const address = parseStored(endpoint, addressSchema);
  if (address) return address;
  const fix = "Restore the sandbox's record.json, or delete that file and the sandbox's objects on the cluster.";
  throw new LeaError(`${plainText(endpoint)} is not the address of a cluster.`, fix);
}
