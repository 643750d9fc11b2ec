import { join } from 'node:path';
import * as z from 'zod';
import { type Account, accountSchema, isSameAccount } from '../policy/requests/vendors.ts';
import { readReplaceable, writeStored } from '../system/files.ts';

const MOST_SEEN = 8;
const fileSchema = z.object({ version: z.literal(1), accounts: z.array(accountSchema) });

const fileIn = (log: string) => join(log, 'accounts.json');

/** The accounts whose logins a proxy has met, the latest last. The host asks the user about those that are new. */
export function readSeenAccounts(log: string): Account[] {
  return readReplaceable(fileIn(log), fileSchema)?.accounts ?? [];
}

export function noteSeenAccount(log: string, account: Account): void {
  const others = readSeenAccounts(log).filter((other) => !isSameAccount(other, account));
  const file: z.infer<typeof fileSchema> = { version: 1, accounts: [...others, account].slice(-MOST_SEEN) };
  writeStored(fileIn(log), file);
}
