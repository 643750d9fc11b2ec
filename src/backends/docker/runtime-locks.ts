import { LeaError } from '../../errors.ts';
import type { Reporter } from '../../system/reporter.ts';
import type { Runtime } from './runtime.ts';
import { type RuntimeFacts, settingOf } from './runtime-verdicts.ts';

/** Refuses a runtime under which a socket of the host's kernel is known to be out of reach. */
export function vetRuntimeForLocks(runtime: Runtime, { config }: RuntimeFacts, report: Reporter): void {
  const { name, family, path, args } = runtime;
  if (family === 'host-kernel') return;
  if (family === 'kata') {
    throw new LeaError(
      `Locks do not work under the runtime ${name}: a socket does not cross into Kata's virtual machine.`,
      'Use another runtime, or switch the locks off.',
    );
  }
  const need = `Locks need --host-uds=open under gVisor`;
  const fix = path
    ? 'Add --host-uds=open to its runtimeArgs in daemon.json, and reload the engine.'
    : `Set host-uds = "open" under [runsc_config] in ${config?.path ?? "its shim's ConfigPath"}.`;
  if (!path && !config) {
    report.warn(`${need}, and whether the runtime ${name} has it cannot be checked here. ${fix}`);
    return;
  }
  const value = path
    ? [...args.join(' ').matchAll(/(?:^| )--?host-uds[= ](\S+)/g)].at(-1)?.[1]
    : settingOf(config?.text ?? '', 'runsc_config', 'host-uds');
  if (!/^["']?(open|all)["']?$/.test(value ?? ''))
    throw new LeaError(`${need}, and the runtime ${name} lacks it.`, fix);
}
