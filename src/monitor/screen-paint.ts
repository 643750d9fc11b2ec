// Not @xterm/addon-serialize: it loses bold after dim, and misplaces the cursor and the current colour.
import type { IBuffer, IBufferLine } from '@xterm/headless';
import { CSI } from '../policy/escape-parser.ts';
import type { Style } from './screen-emulator.ts';

export const PLAIN = `${CSI}0m`;

/** Draws every line of a buffer from the start of an empty line, so that its last rows end up filling the screen. */
export function paintLines(buffer: IBuffer, columns: number, first = 0): string {
  let [text, pen, wraps] = ['', PLAIN, false];
  const use = (style: string) => {
    if (style !== pen) text += style;
    pen = style;
  };
  for (let row = first; row < buffer.length; row++) {
    const runs = runsOf(buffer.getLine(row), columns);
    // A terminal can rewrap a line later only if it wrapped that line itself.
    const continues = wraps && buffer.getLine(row)?.isWrapped && runs[0]?.text;
    if (row > first && !continues) {
      use(PLAIN);
      text += '\r\n';
    }
    for (const { column, width, style, text: characters } of runs) {
      // A line that wrapping scrolled in has the background of the pen, and so needs erasing too.
      if (characters || style !== PLAIN || continues) {
        use(style);
        text += characters || `${CSI}${width}X`;
      }
      if (!characters && column + width < columns) text += `${CSI}${column + width + 1}G`;
    }
    wraps = Boolean(runs.at(-1)?.text);
  }
  use(PLAIN);
  return text;
}

/** The last row of the screen that shows anything, or -1. */
export function lastDrawnRow(buffer: IBuffer): number {
  let row = buffer.length - 1;
  while (row >= buffer.baseY && !buffer.getLine(row)?.translateToString().trim()) row--;
  return row - buffer.baseY;
}

/** Cells side by side that have one style, and are all filled or all empty. */
interface Run {
  column: number;
  width: number;
  style: string;
  text: string;
}

function runsOf(line: IBufferLine | undefined, columns: number): Run[] {
  const runs: Run[] = [];
  const cell = line?.getCell(0);
  for (let column = 0; column < columns && cell && line?.getCell(column, cell); ) {
    const text = cell.getWidth() > 0 && column + cell.getWidth() <= columns ? cell.getChars() : '';
    const width = text ? cell.getWidth() : 1;
    const style = text ? styleOf(cell) : `${CSI}0${backgroundOf(cell)}m`;
    const last = runs.at(-1);
    if (last?.style === style && !last.text === !text) {
      last.text += text;
      last.width += width;
    } else runs.push({ column, width, style, text });
    column += width;
  }
  return runs;
}

/** The sequence that selects a style, whatever the style was before. */
export function styleOf(style: Style): string {
  if (style.isAttributeDefault()) return PLAIN;
  const underline = style.getUnderlineStyle?.() ?? 1;
  const flags = [
    style.isBold() && ';1',
    style.isDim() && ';2',
    style.isItalic() && ';3',
    style.isUnderline() && (underline > 1 ? `;4:${underline}` : ';4'),
    style.isBlink() && ';5',
    style.isInverse() && ';7',
    style.isInvisible() && ';8',
    style.isStrikethrough() && ';9',
    style.isOverline() && ';53',
  ];
  const foreground = style.isFgDefault() ? '' : colourOf(30, style.getFgColor(), style.getFgColorMode());
  return `${CSI}0${flags.filter(Boolean).join('')}${foreground}${backgroundOf(style)}m`;
}

function backgroundOf(style: Style): string {
  return style.isBgDefault() ? '' : colourOf(40, style.getBgColor(), style.getBgColorMode());
}

/** The colour modes of xterm.js. */
const [SIXTEEN_COLOURS, TRUE_COLOUR] = [1 << 24, 3 << 24];

function colourOf(base: 30 | 40, colour: number, mode: number): string {
  if (mode === SIXTEEN_COLOURS) return `;${base + (colour & 7) + (colour & 8 ? 60 : 0)}`;
  if (mode === TRUE_COLOUR) return `;${base + 8};2;${colour >> 16};${(colour >> 8) & 0xff};${colour & 0xff}`;
  return `;${base + 8};5;${colour}`;
}
