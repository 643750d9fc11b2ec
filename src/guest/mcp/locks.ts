import * as z from 'zod';
import { LOCKS_FILE } from '../../policy/locks.ts';
import { readReplaceable } from '../../system/files.ts';

const schema = z.object({ version: z.literal(1), instances: z.record(z.string(), z.array(z.string())) });

export function readLockInstances(): Record<string, string[]> {
  return readReplaceable(LOCKS_FILE, schema)?.instances ?? {};
}
