import type { V1ResourceRequirements } from '@kubernetes/client-node';
import { toBytes } from '../../config/workspace.ts';
import { LeaError } from '../../errors.ts';
import type { Limits } from '../backend.ts';

interface Amounts {
  millicores: number;
  mebibytes: number;
}

// An agent mostly waits for its model, so little is reserved for it.
const AGENT = { request: { millicores: 25, mebibytes: 128 }, limit: { millicores: 2000, mebibytes: 4096 } };

export const HELPER_RESOURCES = resources({ millicores: 10, mebibytes: 48 }, { millicores: 1000, mebibytes: 512 });
/** On a busy node a request is a share, and a start waits for three programs in the proxy's container. */
export const PROXY_RESOURCES = resources({ millicores: 30, mebibytes: 48 }, { millicores: 1000, mebibytes: 512 });
export const PROBE_RESOURCES = resources({ millicores: 10, mebibytes: 32 }, { millicores: 1000, mebibytes: 256 });

/** Throws for a limit that the user has set and a pod cannot have. */
export function checkLimits(limits: Limits): void {
  for (const name of limits.required) {
    if (name === 'pids') {
      const fix =
        "Remove the setting. The cluster's administrator sets it for every pod, as the kubelet's podPidsLimit.";
      throw new LeaError('A pod cannot set limits.pids.', fix);
    }
    if (String(limits[name]).endsWith('%')) {
      const fix = `Give ${name === 'cpus' ? 'a number of cores, like 2' : 'a size, like 4g'}.`;
      throw new LeaError(`limits.${name} is ${limits[name]}, and a pod cannot have a share of its node.`, fix);
    }
  }
}

export function agentResources(limits: Limits): V1ResourceRequirements {
  checkLimits(limits);
  const { cpus, memory, required } = limits;
  // To Kubernetes, a limit of zero is none.
  const whole = (amount: number) => Math.max(1, Math.round(amount));
  return resources(AGENT.request, {
    millicores: required.includes('cpus') ? whole(Number(cpus) * 1000) : AGENT.limit.millicores,
    mebibytes: required.includes('memory') ? whole(toBytes(String(memory)) / 2 ** 20) : AGENT.limit.mebibytes,
  });
}

function resources(request: Amounts, limit: Amounts): V1ResourceRequirements {
  const capped = ({ millicores, mebibytes }: Amounts) => ({
    cpu: `${Math.min(millicores, limit.millicores)}m`,
    memory: `${Math.min(mebibytes, limit.mebibytes)}Mi`,
  });
  return { requests: capped(request), limits: capped(limit) };
}
