import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { waitUntil } from '../../../system/waiting.ts';
import { type Amounts, controlFiles, type LimitName } from './amounts.ts';
import { type Means, readOrEmpty } from './means.ts';

const MANAGER = ['org.freedesktop.systemd1', '/org/freedesktop/systemd1', 'org.freedesktop.systemd1.Manager'];
const PATIENCE_MS = 3_000;

/**
 * Has systemd move a process into the scope with this name, which it makes if need be, and removes once it is empty.
 * `systemd-run` could not add a second guest to it. Gives the limits that the kernel then shows.
 */
export async function joinScope(
  pid: number,
  name: string,
  { busctl, bus, mount, holds }: Means & { kind: 'systemd' },
  amounts: Amounts,
): Promise<LimitName[]> {
  const unit = `${name}.scope`;
  const call = (...words: string[]) =>
    promisify(execFile)(busctl, [`--address=unix:path=${bus}`, 'call', ...MANAGER, ...words], {
      env: {},
      cwd: '/',
      timeout: PATIENCE_MS,
    });
  const limits = {
    cpus: [['CPUQuotaPerSecUSec', 't', Math.round(amounts.cpus * 1e6)]],
    memory: [
      ['MemoryMax', 't', amounts.memory],
      ['MemorySwapMax', 't', 0],
    ],
    pids: [['TasksMax', 't', amounts.pids]],
  };
  const properties = [
    ['PIDs', 'au', 1, pid],
    // Others can then join it, and it goes on when one of its processes is killed for want of memory.
    ['Delegate', 'b', true],
    ['CollectMode', 's', 'inactive-or-failed'],
    ...holds.flatMap((limit) => limits[limit]),
  ];
  const words = [unit, 'fail', properties.length, ...properties.flat(), 0].map(String);
  await call('StartTransientUnit', 'ssa(sv)a(sa(sv))', ...words).catch((error) =>
    call('AttachProcessesToUnit', 'ssau', unit, '', '1', String(pid)).catch(() => Promise.reject(error)),
  );
  const cgroup = () => /^0::(.*)$/m.exec(readOrEmpty(`/proc/${pid}/cgroup`))?.[1] ?? '';
  if (!(await waitUntil(() => cgroup().endsWith(`/${unit}`), PATIENCE_MS))) return [];
  return holds.filter((limit) => {
    const [file = '', value = ''] = controlFiles(limit, amounts[limit], 2)[0] ?? [];
    return Number.parseInt(readOrEmpty(join(mount, cgroup(), file)), 10) <= Number.parseInt(value, 10);
  });
}
