import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { LeaError } from '../errors.ts';
import { isYes } from '../policy/text.ts';

/** One line from the user, or undefined if the input ends first. The caller has checked that there is a terminal. */
export async function ask(prompt: string): Promise<string | undefined> {
  const lines = createInterface({ input: process.stdin, terminal: false });
  process.stderr.write(prompt);
  const { value } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return value;
}

/** Throws unless the user agrees. `outcome` says what has then not happened, and `otherwise` what they can do instead. */
export async function confirm(verb: string, outcome: string, otherwise: string): Promise<void> {
  if (!isatty(0)) throw new LeaError(`${outcome}: there is no terminal to ask on.`, 'To go ahead, add --yes.');
  if (!isYes(await ask(`lea: ${verb} this? [y/N] `))) throw new LeaError(`${outcome}.`, otherwise);
}

/** From a prompt that shows nothing, or from stdin when that is not a terminal. Never from argv, which is public. */
export async function readSecret(prompt: string): Promise<string> {
  if (!process.stdin.isTTY) return text(process.stdin);
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: process.stdin, output: nowhere, terminal: true, historySize: 0 });
  process.stderr.write(prompt);
  try {
    for await (const line of lines) return line;
    throw new LeaError('Nothing was entered.', 'Nothing has changed.');
  } finally {
    lines.close();
    process.stderr.write('\n');
  }
}
