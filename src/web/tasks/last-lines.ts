import { TerminalText } from '../../policy/terminal-text.ts';

const MOST = { lines: 4, characters: 200 };

/** The end of a run's output as plain text, without the rules, spinners and repeats of a screen that is redrawn. */
export function lastLines(output: Buffer): string[] {
  const filter = new TerminalText({ colour: false });
  const lines = (filter.pass(output) + filter.end())
    .split('\n')
    .filter((line) => /[\p{L}\p{N}]/u.test(line))
    .map((line) => line.replace(/\s+/g, ' ').trim())
    .map((line) => (line.length > MOST.characters ? `${line.slice(0, MOST.characters)}…` : line));
  return [...new Set(lines.reverse())].slice(0, MOST.lines).reverse();
}
