// The program that a launcher's watchdog starts when the launcher has been killed.

import { openBackend } from '../backends/select.ts';
import type { Paths } from '../config/paths.ts';
import { evictAndRecord } from '../supervision/audit/lifecycle.ts';
import { withLock } from '../system/lock.ts';
import { sandboxFiles } from './identity.ts';
import { readRecord } from './record.ts';

async function reap({ paths, id, run }: { paths: Paths; id: string; run: string }): Promise<void> {
  const files = sandboxFiles(paths, id);
  const record = readRecord(files);
  if (!record) return;
  const caller = { paths, env: {}, report: { note() {}, warn() {} } };
  const backend = await openBackend(record.backend, caller);
  await withLock(files.lock, () => evictAndRecord(caller, backend, files, run));
}

void reap(JSON.parse(process.argv[2] ?? ''));
