import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import type { Paths } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import { newKey, seal, unseal } from '../../protocol/cipher.ts';
import { ifPresent, parseStored, writeAtomic, writeStored } from '../../system/files.ts';

const enrolmentSchema = z.object({
  secret: z.string().optional(),
  /** A secret that has been shown, and counts only once a first code confirms it. */
  pending: z.string().optional(),
  /** The time step of the last code that was taken. */
  lastStep: z.number(),
  failures: z.number(),
  lastFailure: z.number(),
});
const fileSchema = z.object({ version: z.literal(1), sealed: z.string() });

export type Enrolment = z.infer<typeof enrolmentSchema>;
export type OtpState = 'none' | 'enrolled' | 'damaged';

export const UNENROLLED: Enrolment = { lastStep: 0, failures: 0, lastFailure: 0 };
const PURPOSE = 'authenticator';

/** With a key of its own, so that damage to the key store does not stand in the way of resuming. */
function otpFiles(paths: Paths) {
  const directory = join(paths.state, 'otp');
  return { directory, file: join(directory, 'otp.json'), key: join(directory, 'otp.key') };
}

export function readEnrolment(paths: Paths): Enrolment {
  const enrolment = open(paths);
  if (enrolment) return enrolment;
  const { directory, file, key } = otpFiles(paths);
  throw new LeaError(
    `${file} or ${key} is damaged, so no code from your authenticator can be checked.`,
    `Restore ${directory} from a backup, or delete it and enrol again with: lea estop otp`,
  );
}

export function writeEnrolment(paths: Paths, enrolment: Enrolment): void {
  const files = otpFiles(paths);
  mkdirSync(files.directory, { recursive: true, mode: 0o700 });
  const kept = ifPresent(() => readFileSync(files.file) && readFileSync(files.key));
  const key = kept ?? newKey();
  if (!kept) writeAtomic(files.key, key, { durable: true });
  const file: z.infer<typeof fileSchema> = { version: 1, sealed: seal(key, PURPOSE, JSON.stringify(enrolment)) };
  writeStored(files.file, file, { durable: true });
}

export function otpState(paths: Paths): OtpState {
  const enrolment = open(paths);
  if (!enrolment) return 'damaged';
  return enrolment.secret === undefined ? 'none' : 'enrolled';
}

function open(paths: Paths): Enrolment | undefined {
  const files = otpFiles(paths);
  try {
    const text = ifPresent(() => readFileSync(files.file, 'utf8'));
    if (text === undefined) return UNENROLLED;
    const sealed = parseStored(text, fileSchema)?.sealed ?? '';
    return parseStored(unseal(readFileSync(files.key), PURPOSE, sealed) ?? '', enrolmentSchema);
  } catch {
    return undefined;
  }
}
