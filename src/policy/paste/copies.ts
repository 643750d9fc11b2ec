import { EscapeParser, type Token } from '../escape-parser.ts';
import { plainText } from '../text.ts';

/** 52 is everyone's way to copy, 5522 is kitty's, and 50 and 1337 are iTerm2's. Those without a `;` put a colour back. */
export const OTHER_COMMAND = /^((?!0*(52|5522|50|1337);)\d{1,5};|(50|1337);(?!Co)[A-Z][a-z]|1[01]\d$)/;
export const QUESTION = /^52;[a-z\d]*;\?$/;
const COPY = /^52;[a-z\d]*;([A-Za-z\d+/]*)={0,2}$/;

/** Room for a copy of 6 MiB, or for an image that is shown in the terminal. */
const LONGEST_STRING = 8 << 20;
const PREVIEW = { lines: 8, columns: 76 };

export interface Copy {
  text: string;
  /** What has a terminal put the text on the clipboard. */
  sequence: string;
}

/** What an operating system command copies, if it does so in the plain way. */
export function copiedBy(body: string): string | undefined {
  const encoded = COPY.exec(body)?.[1];
  return encoded === undefined ? undefined : Buffer.from(encoded, 'base64').toString();
}

/**
 * Takes whatever could write the clipboard out of a program's output. Terminals differ in what they overlook, so only
 * whole and well-formed sequences go on: no terminal can then read them as anything else.
 */
export class CopyCatcher {
  readonly #parser = new EscapeParser(LONGEST_STRING);

  /** Gives the rest of the output, and the last copy in it. */
  pass(chunk: Buffer): { bytes: Buffer; copy: Copy | 'too long' | undefined } {
    let rest = '';
    let copy: Copy | 'too long' | undefined;
    for (const token of this.#parser.parse(chunk)) {
      if (token.type === 'osc' && token.isCut && token.body.startsWith('52;')) copy = 'too long';
      if ('isCut' in token && token.isCut) continue;
      if (cannotCopy(token)) rest += token.raw;
      const text = token.type === 'osc' ? copiedBy(token.body) : undefined;
      if (text !== undefined) copy = { text, sequence: token.raw };
    }
    return { bytes: Buffer.from(rest), copy };
  }
}

function cannotCopy(token: Token): boolean {
  return token.type !== 'osc' || OTHER_COMMAND.test(token.body) || QUESTION.test(token.body);
}

/** A few short lines that are safe to print, and say when there is more. */
export function previewOf(text: string): string[] {
  if (text === '') return ['(nothing)'];
  const lines = text.replace(/\r?\n$/, '').split(/\r?\n/, PREVIEW.lines + 1);
  const spelt = lines.map((line) => plainText(line.slice(0, PREVIEW.columns + 1).replaceAll('\t', ' ')));
  const shown = spelt.slice(0, PREVIEW.lines).map((line) => line.slice(0, PREVIEW.columns));
  const isWhole = spelt.every((line, at) => line === shown[at]);
  return isWhole ? shown : [...shown, `(and more: ${Buffer.byteLength(text).toLocaleString('en')} bytes in all)`];
}
