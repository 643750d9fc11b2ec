import * as z from 'zod';
import { readReplaceable, writeEvenIfFull } from '../system/files.ts';
import type { SharedFiles } from './layout.ts';

const statusSchema = z.object({
  version: z.literal(1),
  state: z.enum(['serving', 'leaving']),
  generation: z.number(),
});

/** What a proxy says of itself. */
export type ProxyStatus = Omit<z.infer<typeof statusSchema>, 'version'>;

export function readStatus(files: SharedFiles): ProxyStatus | undefined {
  return readReplaceable(files.status, statusSchema);
}

export function writeStatus(files: SharedFiles, status: ProxyStatus): void {
  writeEvenIfFull(files.status, { version: 1, ...status });
}
