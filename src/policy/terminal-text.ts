import { CSI, type Csi, EscapeParser, type Token } from './escape-parser.ts';

/** The most spaces that stand for one movement. */
const WIDEST_GAP = 500;
const TAB_WIDTH = 8;

/** Turns a program's raw output into text that can do nothing to the terminal that shows it. */
export class TerminalText {
  readonly #parser = new EscapeParser();
  readonly #keepsColour: boolean;
  #isColoured = false;
  /** Where the program's cursor is. Moving it costs nothing until text follows. */
  #cursor = { row: 0, column: 0 };
  #saved = { row: 0, column: 0 };
  /** Where the line that is being written ends. */
  #written = { row: 0, column: 0 };

  constructor(options: { colour: boolean }) {
    this.#keepsColour = options.colour;
  }

  pass(chunk: Buffer): string {
    return this.#textOf(this.#parser.parse(chunk));
  }

  end(): string {
    const rest = this.#textOf(this.#parser.end()) + (this.#isColoured ? `${CSI}0m` : '');
    this.#isColoured = false;
    return rest;
  }

  #textOf(tokens: Token[]): string {
    let text = '';
    for (const token of tokens) {
      if (token.type === 'text') text += this.#print(token.raw, widthOf(token.raw));
      else if (token.type === 'control') text += this.#control(token.raw);
      else if (token.type === 'csi' && token.name === 'm') text += this.#colour(token);
      else if (token.type === 'csi') this.#move(token.name, token.parameters);
      else if (token.type === 'escape') this.#move(ESCAPE_MOVES[token.name] ?? '', []);
    }
    return text;
  }

  #print(text: string, width: number): string {
    const { row, column } = this.#cursor;
    const written = this.#written;
    const breaksLine = written.column > 0 && (row !== written.row || column < written.column);
    const gap = Math.min(column - (breaksLine ? 0 : written.column), WIDEST_GAP);
    this.#cursor = { row, column: column + width };
    this.#written = this.#cursor;
    return (breaksLine ? '\n' : '') + ' '.repeat(gap) + text;
  }

  #control(control: string): string {
    const { row, column } = this.#cursor;
    if (control === '\t') return this.#print(control, TAB_WIDTH - (column % TAB_WIDTH));
    if (control === '\r') this.#cursor = { row, column: 0 };
    if (control !== '\n') return '';
    this.#cursor = { row: row + 1, column: 0 };
    this.#written = this.#cursor;
    return control;
  }

  #colour({ raw, parameters }: Csi): string {
    if (!this.#keepsColour) return '';
    this.#isColoured = parameters.some((each) => each !== 0);
    return raw;
  }

  #move(name: string, [first, second]: number[]): void {
    const count = first || 1;
    let { row, column } = name === 'u' ? this.#saved : this.#cursor;
    if (name === 's') this.#saved = this.#cursor;
    else if (name === 'A') row -= count;
    else if (name === 'B' || name === 'e') row += count;
    else if (name === 'C' || name === 'a') column += count;
    else if (name === 'D') column = Math.max(column - count, 0);
    else if (name === 'E') [row, column] = [row + count, 0];
    else if (name === 'F') [row, column] = [row - count, 0];
    else if (name === 'G' || name === '`') column = count - 1;
    else if (name === 'd') row = count - 1;
    else if (name === 'H' || name === 'f') [row, column] = [count - 1, (second || 1) - 1];
    this.#cursor = { row, column };
  }
}

/** The control sequence that moves the cursor as each escape sequence does. */
const ESCAPE_MOVES: Readonly<Record<string, string>> = { 7: 's', 8: 'u', D: 'B', E: 'E', M: 'A', c: 'H' };

const WIDE = /[\u3041-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff60\p{Emoji_Presentation}]/gu;

/** Near enough: too little adds a space, and too much breaks a line. */
function widthOf(text: string): number {
  return [...text.replace(/[\p{M}\p{Cf}]/gu, '').replace(WIDE, '  ')].length;
}
