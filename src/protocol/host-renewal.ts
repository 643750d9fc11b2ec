import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { ifPresent, parseStored, readReplaceable, writeStored } from '../system/files.ts';
import { seal, unseal } from './cipher.ts';
import type { SharedFiles } from './layout.ts';

/*
 * A proxy on a cluster spends no refresh token. If it did, and the connection broke, the only live token would be out
 * of every other copy's reach. It asks its monitor, which renews the login as a proxy on the host would:
 *
 *   proxy → monitor   log/renewal.json       one request at a time, removed once it is answered or given up
 *   monitor → proxy   control/renewal.json   the answer, removed when its request has gone
 *
 * Both are sealed under the sandbox's key. An answer that is lost does no harm: the next request gets it again.
 */

export type RenewalFiles = Pick<SharedFiles, 'sealKey' | 'renewalRequest' | 'renewalAnswer'>;

const headers = z.record(z.string(), z.union([z.string(), z.array(z.string())]).optional());
const requestSchema = z.object({ id: z.string(), host: z.string(), path: z.string(), headers, body: z.string() });
const answerSchema = z.object({ id: z.string(), status: z.number(), headers, text: z.string() });
const fileSchema = z.object({ version: z.literal(1), sealed: z.string() });

export type RenewalRequest = z.infer<typeof requestSchema>;

export const RENEWAL_REQUEST = sealedFile('renewalRequest', requestSchema);
export const RENEWAL_ANSWER = sealedFile('renewalAnswer', answerSchema);

function sealedFile<T>(name: 'renewalRequest' | 'renewalAnswer', schema: z.ZodType<T>) {
  return {
    read(files: RenewalFiles): T | undefined {
      const file = readReplaceable(files[name], fileSchema);
      const key = file && ifPresent(() => readFileSync(files.sealKey));
      return key && parseStored(unseal(key, name, file.sealed) ?? '', schema);
    },
    write(files: RenewalFiles, value: T): void {
      const sealed = seal(readFileSync(files.sealKey), name, JSON.stringify(value));
      const file: z.infer<typeof fileSchema> = { version: 1, sealed };
      writeStored(files[name], file);
    },
  };
}
