import { toBytes } from '../../config/workspace.ts';
import { LeaError } from '../../errors.ts';
import type { Limits } from '../backend.ts';
import type { EngineFacts } from './engine.ts';

export interface Resources {
  NanoCpus?: number;
  Memory?: number;
  MemorySwap?: number;
  PidsLimit?: number;
}

/** The limits in the engine's terms, without those that it cannot enforce. Shares are of the engine's machine. */
export function resourcesFor(limits: Limits, engine: EngineFacts): Resources {
  const cores = Math.min(engine.NCPU, share(limits.cpus, engine.NCPU) ?? Number(limits.cpus));
  const bytes = Math.round(share(limits.memory, engine.MemTotal) ?? toBytes(String(limits.memory)));
  return {
    ...(engine.CpuCfsQuota && { NanoCpus: Math.round(cores * 1e9) }),
    ...(engine.MemoryLimit && { Memory: bytes, MemorySwap: bytes }),
    ...(engine.PidsLimit && { PidsLimit: limits.pids }),
  };
}

/** The default limits that the engine cannot enforce. One that the user set is an error. */
export function unenforcedLimits(limits: Limits, engine: EngineFacts): string[] {
  const enforced = { cpus: engine.CpuCfsQuota, memory: engine.MemoryLimit, pids: engine.PidsLimit };
  const required = limits.required.find((name) => !enforced[name]);
  if (required) {
    const fix = 'Give the engine that cgroup controller (a rootless one needs cgroup v2), or remove the setting.';
    throw new LeaError(`The engine cannot enforce limits.${required}.`, fix);
  }
  return Object.entries(enforced).flatMap(([name, isEnforced]) => (isEnforced ? [] : name));
}

function share(amount: string | number, whole: number): number | undefined {
  return String(amount).endsWith('%') ? (Number.parseFloat(String(amount)) / 100) * whole : undefined;
}
