import { fixFor, messageOf } from '../errors.ts';
import { plainLine, plainText, splitTrailingBlanks } from '../policy/text.ts';
import type { Reporter } from '../system/reporter.ts';

const STYLES = { dim: 2, red: 31, green: 32, yellow: 33, cyan: 36, onRed: 41 };
const PATCH_STYLES: Record<string, keyof typeof STYLES> = { '+': 'green', '-': 'red', '@': 'cyan' };
const WRITTEN_AT_ONCE = 1 << 16;

export function hasColour(stream: { isTTY?: boolean }): boolean {
  return Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
}

function paint(style: keyof typeof STYLES, text: string, stream: { isTTY?: boolean } = process.stderr): string {
  return hasColour(stream) ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
}

/** Much of what lea prints was named by a workspace or an agent, so all of it is made harmless. */
function harmless(text: string): string {
  return text.split('\n').map(plainText).join('\n');
}

export function print(text: string): void {
  process.stdout.write(`${harmless(text)}\n`);
}

/** Tabs stay tabs, and no line is cut. It is written in parts, since it may have millions of lines. */
export function printPatch(patch: string): void {
  let part = '';
  for (const [whole] of patch.matchAll(/[^\n]+/g)) {
    const [text, blanks] = splitTrailingBlanks(plainLine(whole));
    const style = PATCH_STYLES[text.charAt(0)];
    part += `${style ? paint(style, text, process.stdout) : text}${blanks && paint('onRed', blanks, process.stdout)}\n`;
    if (part.length < WRITTEN_AT_ONCE) continue;
    process.stdout.write(part);
    part = '';
  }
  process.stdout.write(part);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

export function printTable(heading: string[], rows: string[][]): void {
  const all = [heading, ...rows].map((row) => row.map(plainText));
  // One long cell may overflow its column, rather than push every row apart.
  const widths = heading.map((_, column) =>
    Math.max(...all.map((row) => row[column]?.length ?? 0).filter((width) => width <= 48)),
  );
  for (const row of all)
    print(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    );
}

export function createReporter(quiet: boolean): Reporter {
  return {
    note: (text) => quiet || process.stderr.write(`${paint('dim', `lea: ${harmless(text)}`)}\n`),
    warn: (text) => process.stderr.write(`${paint('yellow', 'lea: warning:')} ${harmless(text)}\n`),
  };
}

export function printError(error: unknown): void {
  process.stderr.write(
    `${paint('red', 'lea:')} ${harmless(messageOf(error))}\n${harmless(fixFor(error, Boolean(process.env.LEA_DEBUG)))}\n`,
  );
}

export function localTime(time: string): string {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace('T', ' ');
}
