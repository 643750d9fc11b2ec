import { type Command, Option } from 'commander';
import { renderUnicodeCompact } from 'uqr';
import { type AskCode, beginEnrolment, confirmEnrolment, removeEnrolment } from '../../supervision/estop/otp.ts';
import { currentCaller } from '../caller.ts';
import { define } from '../grammar.ts';
import { print } from '../output.ts';
import { readSecret } from '../prompt.ts';

export function register(estop: Command): void {
  define(estop, {
    usage: 'otp',
    summary: 'enrol an authenticator, so that resuming needs a code',
    options: [
      new Option('--confirm <code>', "finish an enrolment with the new authenticator's first code").conflicts([
        'remove',
        'otp',
      ]),
      new Option('--remove', 'remove the authenticator'),
      codeOption(),
    ],
    examples: ['lea estop otp', 'lea estop otp --remove'],
  }).action((options) => otp(options));
}

export function codeOption(): Option {
  return new Option('--otp <code>', "your authenticator's current code (default: ask)");
}

async function otp(options: { otp?: string; confirm?: string; remove?: boolean }): Promise<void> {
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
