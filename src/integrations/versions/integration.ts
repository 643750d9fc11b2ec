import { join } from 'node:path';
import { agentStore } from '../../config/paths.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { Integration } from '../integrations.ts';

/** A fetching sandbox writes its one entry of the store where runs will read it, since tools record their own paths. */
export const versions: Integration = {
  async prepare({ paths }, { plan, overrides }) {
    const entry = overrides.standIn?.fills;
    if (entry === undefined) return undefined;
    const mount = { source: join(agentStore(paths), entry), target: join(INSIDE.agents, entry), writable: true };
    return { mounts: [...plan.mounts, mount] };
  },
};
