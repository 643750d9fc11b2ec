import type { Backend } from '../../backends/backend.ts';
import { PolicyRefusal } from '../../errors.ts';
import { readLeases } from '../../protocol/leases.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import type { Program } from '../../sandbox/program.ts';
import { evictOrphans } from '../../sandbox/tenancy.ts';
import { type Auditor, auditOrWarn, type HostEvent } from './record.ts';

/** Names the program and never its arguments, which may hold secrets. */
export function runEvent(sandbox: string, run: string, program: string, result: string, rule: string): HostEvent {
  // A whole command line given as one word is no program's name.
  return { sandbox, type: 'run', actor: 'user', action: program.replace(/[\s=?].*/s, ''), result, rule, run };
}

/** The error's words stay out, since they can repeat what was typed. */
export function refusedLaunch(sandbox: string, { kind }: Program, error: unknown): HostEvent {
  const [result, rule] = error instanceof PolicyRefusal ? ['refused', error.code] : ['failed', 'error'];
  return { sandbox, type: 'launch', actor: 'user', action: kind, result, rule };
}

/** Ends the runs whose launchers have died, and writes the last lines that those could not. The caller holds the lock. */
export async function evictAndRecord(
  caller: Auditor,
  backend: Backend,
  files: SandboxFiles,
  known?: string,
): Promise<void> {
  const before = readLeases(files);
  if (before.length === 0) return;
  await evictOrphans(caller, backend, files, known);
  const left = readLeases(files).map(({ run }) => run);
  for (const { run, program } of before.filter((lease) => !left.includes(lease.run))) {
    await auditOrWarn(caller, { ...runEvent(files.id, run, program, 'killed', 'launcher-died'), actor: 'lea' });
  }
}
