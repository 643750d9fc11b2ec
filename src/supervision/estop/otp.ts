import { hostname } from 'node:os';
import { Secret, TOTP } from 'otpauth';
import { lockPath } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import type { Caller } from '../../sandbox/target.ts';
import { withLock } from '../../system/lock.ts';
import { noteInTrail } from './guard.ts';
import { type Enrolment, readEnrolment, UNENROLLED, writeEnrolment } from './otp-file.ts';

const STEP_MS = 30_000;
const FREE_GUESSES = 3;
const [FIRST_WAIT_MS, LONGEST_WAIT_MS] = [30_000, 3_600_000];

export type AskCode = () => Promise<string | undefined>;

/** Returns if no authenticator is enrolled or a good code is given, and then saves what `edit` makes of the enrolment. */
export async function spendCode(
  caller: Caller,
  action: string,
  askCode: AskCode,
  edit?: (enrolment: Enrolment) => Enrolment,
): Promise<void> {
  const { paths } = caller;
  const code = readEnrolment(paths).secret === undefined ? undefined : await askCode();
  const refusal = await withLock(lockPath(paths, 'otp'), () => {
    const before = readEnrolment(paths);
    const { after, refusal } = judgeCode(before, code, Date.now());
    const next = refusal || !edit ? after : edit(after);
    if (next !== before) writeEnrolment(paths, next);
    return refusal;
  });
  if (!refusal) return;
  await noteInTrail(caller, action, 'refused', 'otp');
  throw refusal;
}

/** Makes a secret to show. An authenticator that is enrolled must agree, and stays until the new one is confirmed. */
export async function beginEnrolment(caller: Caller, askCode: AskCode): Promise<{ secret: string; uri: string }> {
  const secret = new Secret({ size: 20 }).base32;
  await spendCode(caller, 'enrol', askCode, (enrolment) => ({ ...enrolment, pending: secret }));
  return { secret, uri: new TOTP({ issuer: 'lea', label: hostname(), secret }).toString() };
}

export async function confirmEnrolment(caller: Caller, code: string): Promise<void> {
  const { paths } = caller;
  const isConfirmed = await withLock(lockPath(paths, 'otp'), () => {
    const enrolment = readEnrolment(paths);
    const { pending } = enrolment;
    if (pending === undefined) throw new LeaError('No enrolment waits for a code.', 'Begin one with: lea estop otp');
    const lastStep = stepOf(pending, code, Date.now());
    // One try, or guessing at a forgotten enrolment would be a way round the limit.
    const next =
      lastStep === undefined ? { ...enrolment, pending: undefined } : { ...UNENROLLED, secret: pending, lastStep };
    writeEnrolment(paths, next);
    return lastStep !== undefined;
  });
  await noteInTrail(caller, 'enrol', isConfirmed ? 'enrolled' : 'refused', 'otp');
  if (!isConfirmed)
    throw new LeaError(
      'That code is wrong, so nothing was enrolled.',
      'Check both clocks, then start again: lea estop otp',
    );
}

export async function removeEnrolment(caller: Caller, askCode: AskCode): Promise<void> {
  await spendCode(caller, 'unenrol', askCode, () => UNENROLLED);
  await noteInTrail(caller, 'unenrol', 'removed', 'otp');
}

function judgeCode(before: Enrolment, code: string | undefined, now: number): { after: Enrolment; refusal?: LeaError } {
  const { secret, failures, lastFailure } = before;
  const refuse = (cause: string, fix: string, after = before) => ({ after, refusal: new LeaError(cause, fix) });
  if (secret === undefined) return { after: before };
  if (!code) return refuse('This needs a code from your authenticator.', 'Add: --otp CODE');
  const wait = failures < FREE_GUESSES ? 0 : Math.min(FIRST_WAIT_MS * 2 ** (failures - FREE_GUESSES), LONGEST_WAIT_MS);
  // A clock that has been set back must not lengthen the wait.
  const since = Math.min(lastFailure, now);
  if (now < since + wait) {
    const fix = `Try again in ${Math.ceil((since + wait - now) / 1000)} seconds.`;
    return refuse('Too many wrong codes.', fix, { ...before, lastFailure: since });
  }
  const step = stepOf(secret, code, now);
  if (step === undefined) {
    const counted = { ...before, failures: failures + 1, lastFailure: now };
    return refuse('That code is wrong.', 'Give the six digits that your authenticator shows now.', counted);
  }
  if (step <= before.lastStep) return refuse('That code has been used.', 'Wait for the next one.');
  return { after: { ...before, lastStep: step, failures: 0 } };
}

/** The time step that a code belongs to. One step either way allows for clocks that differ. */
function stepOf(secret: string, code: string, now: number): number | undefined {
  const token = code.replace(/\s/g, '');
  const delta = /^\d{6}$/.test(token) ? new TOTP({ secret }).validate({ token, timestamp: now, window: 1 }) : null;
  return delta === null ? undefined : Math.floor(now / STEP_MS) + delta;
}
