import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';

export function kubeconfigOf(files: SandboxFiles): string {
  return join(files.kube, 'config');
}

export function kubeVariables(files: SandboxFiles): Environment {
  return existsSync(kubeconfigOf(files)) ? { KUBECONFIG: `${INSIDE.home}/.kube/lea/config` } : {};
}
