import { renderUnicodeCompact } from 'uqr';
import { type AskCode, beginEnrolment, confirmEnrolment, removeEnrolment } from '../../supervision/estop/otp.ts';
import { currentCaller } from '../caller.ts';
import { print } from '../output.ts';
import { readSecret } from '../secret-input.ts';

export async function otp(options: { otp?: string; confirm?: string; remove?: boolean }): Promise<void> {
  const caller = currentCaller();
  if (options.remove) {
    await removeEnrolment(caller, codeFrom(options.otp));
    return print('Resuming needs no code.');
  }
  if (options.confirm === undefined) {
    const { secret, uri } = await beginEnrolment(caller, codeFrom(options.otp));
    print(
      `${renderUnicodeCompact(uri, { border: 2 })}\nScan this with your authenticator, or type in the key ${secret}`,
    );
  }
  const code = await codeFrom(options.confirm, 'The code that it shows: ')();
  if (code === undefined) return print('It takes effect after: lea estop otp --confirm CODE');
  await confirmEnrolment(caller, code);
  print('Enrolled. Resuming now needs a code.');
}

export function codeFrom(given: string | undefined, prompt = 'Code from your authenticator: '): AskCode {
  return async () => given ?? (process.stdin.isTTY ? readSecret(prompt) : undefined);
}
