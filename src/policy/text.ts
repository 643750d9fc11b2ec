/** Makes text of unknown origin safe to print: no escape sequence, line break or direction mark survives. */
export function plainText(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}

/** The first few of some names of unknown origin. */
export function some(names: string[], most = 8): string {
  const more = names.length > most ? ` and ${names.length - most} more` : '';
  return names.slice(0, most).map(plainText).join(', ') + more;
}

/** As `plainText`, for a line of a file, where a tab must stay a tab. */
export function plainLine(line: string): string {
  // In pieces: one replacement over millions of marks takes gigabytes.
  return line.replace(/[^\t]{1,4096}/gu, plainText);
}

/** A patch's line, and the blanks at its end if it adds or removes them: they show only on a background. */
export function splitTrailingBlanks(line: string): [text: string, blanks: string] {
  let end = line.length;
  if (line[0] === '+' || line[0] === '-') while (line[end - 1] === ' ' || line[end - 1] === '\t') end--;
  return [line.slice(0, end), line.slice(end)];
}

/** One word of a shell's command line, whatever is in it. */
export function shellWord(word: string): string {
  return /^[\w./@+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function isYes(reply: string | undefined): boolean {
  return /^y(es)?$/i.test(reply?.trim() ?? '');
}
