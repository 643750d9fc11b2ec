import { digest } from '../../system/digest.ts';
import type { Labels } from './engine.ts';

export const LABEL = {
  /** Which state directory it belongs to. Users, and LEA_HOMEs, share an engine and leave each other alone. */
  owner: 'dev.lea.owner',
  sandbox: 'dev.lea.sandbox',
  role: 'dev.lea.role',
  workspace: 'dev.lea.workspace',
  /** On an agent's container: the family of its runtime. */
  kernel: 'dev.lea.kernel',
  /** On an image: the same for every version of it. */
  series: 'dev.lea.series',
  /** On an image: `agent`, `proxy`, `base` or `runtime`, as in its name. */
  image: 'dev.lea.image',
  /** On an image that settings have shaped: the same for all that were built for one workspace. */
  builtFor: 'dev.lea.built-for',
  /** On a cluster's image: the state directory that built it, and removes it once it is pushed. */
  publisher: 'dev.lea.publisher',
} as const;

export function ownerLabels(state: string): Labels {
  return { [LABEL.owner]: digest(state) };
}

export function namesOf(state: string, sandbox: string) {
  const stem = `lea-${sandbox}-${digest(state).slice(0, 6)}`;
  return { agent: `${stem}-agent`, proxy: `${stem}-proxy`, internal: `${stem}-internal`, egress: `${stem}-egress` };
}

export type Names = ReturnType<typeof namesOf>;
