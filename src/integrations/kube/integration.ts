import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import type { Integration } from '../integrations.ts';

export function kubeconfigOf(files: SandboxFiles): string {
  return join(files.kube, 'config');
}

/** `lea kube refresh` writes the kubeconfig, in a directory that every sandbox mounts. */
export const kube: Integration = {
  variables: (_caller, { files }): Environment =>
    existsSync(kubeconfigOf(files)) ? { KUBECONFIG: `${INSIDE.home}/.kube/lea/config` } : {},
  forget: (files) => rmSync(kubeconfigOf(files), { force: true }),
};
