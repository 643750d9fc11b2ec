import unicode from '@xterm/addon-unicode11';
import xterm, { type IBuffer, type IBufferCell, type IMarker, type Terminal } from '@xterm/headless';
import { CSI, type Csi, type Token } from '../policy/escape-parser.ts';
import type { TerminalSize } from '../protocol/guest.ts';

const SCROLLBACK_LINES = 1000;
const LARGEST: TerminalSize = { columns: 1000, rows: 500 };
const USUAL: TerminalSize = { columns: 80, rows: 24 };
/** In UTF-16 units. Combining marks could otherwise pile up in one cell without end. */
const LONGEST_CELL = 32;

/** Sequences for which xterm.js loops as often as it is told to. */
const COUNTED = ['I', 'Z', 'L', 'M', 'S', 'T'];

export type Style = Omit<IBufferCell, 'getWidth' | 'getChars' | 'getCode'> & { getUnderlineStyle?(): number };

interface BufferInternals {
  addMarker(row: number): IMarker;
  scrollTop: number;
  scrollBottom: number;
  savedX: number;
  savedY: number;
  savedCurAttrData: Style;
}

/** What xterm.js does not publish. Its own `write` parses in a timer, where an exception would end the process. */
interface Internals {
  _inputHandler: { parse(text: string): void; _curAttrData: Style; _eraseAttrData(): Style };
  buffers: { normal: BufferInternals; alt: BufferInternals };
  unicodeService: { wcwidth(codePoint: number): number };
  scroll(fill: Style): void;
}

/** xterm.js, made safe for hostile output: it gets whole sequences only, bounded counts and no control strings. */
export class Emulator {
  readonly terminal: Terminal;
  /** Hears what another xterm.js needs to show the same. */
  onDrawn = (_text: string) => {};
  readonly #internals: Internals;
  /** The character just printed, which a mark may join and REP repeats. */
  #last = '';

  constructor(size: TerminalSize) {
    const { columns, rows } = clamped(size);
    this.terminal = new xterm.Terminal({
      cols: columns,
      rows,
      scrollback: SCROLLBACK_LINES,
      allowProposedApi: true,
      logLevel: 'off',
      windowOptions: { getWinSizeChars: true },
    });
    // Without it an emoji takes one cell, where real terminals give it two.
    this.terminal.loadAddon(new unicode.Unicode11Addon());
    this.terminal.unicode.activeVersion = '11';
    this.#internals = (this.terminal as unknown as { _core: Internals })._core;
  }

  /** The style that the next character gets. */
  get pen(): Style {
    return this.#internals._inputHandler._curAttrData;
  }

  /** Undefined when the whole screen scrolls. Rows count from 0. */
  scrollRegion(buffer: IBuffer): { top: number; bottom: number } | undefined {
    const { scrollTop: top, scrollBottom: bottom } = this.#internalsOf(buffer);
    return top > 0 || bottom < this.terminal.rows - 1 ? { top, bottom } : undefined;
  }

  savedCursor(buffer: IBuffer): { row: number; column: number; pen: Style } {
    const { savedX, savedY, savedCurAttrData } = this.#internalsOf(buffer);
    const row = Math.min(Math.max(savedY - buffer.baseY, 0), this.terminal.rows - 1);
    return { row, column: savedX, pen: savedCurAttrData };
  }

  /** Follows the newest line of the scrollback. Its `line` is -1 if there is none, or once it has gone. */
  markScrollback(): IMarker {
    return this.#internals.buffers.normal.addMarker(this.terminal.buffer.normal.baseY - 1);
  }

  resize(size: TerminalSize): void {
    const { columns, rows } = clamped(size);
    this.terminal.resize(columns, rows);
  }

  apply(token: Token): void {
    if (token.type === 'osc' || token.type === 'string') return;
    if (token.type === 'text') return this.#print(token.raw);
    if (token.type === 'csi') this.#applyCsi(token);
    else this.#parse(token.raw);
    this.#last = '';
  }

  #applyCsi({ name, raw, parameters: [first] }: Csi): void {
    const { cols, rows, buffer } = this.terminal;
    const { cursorX, cursorY, type } = buffer.active;
    const count = Math.min(first || 1, name === 'I' || name === 'Z' ? cols : rows);
    if (name === 'b') this.#parse(this.#last.repeat(Math.min(first || 1, LARGEST.columns)));
    else if (name === 'S' && type === 'normal' && !this.scrollRegion(buffer.active)?.top) {
      // Real terminals keep these lines in their scrollback, and xterm.js would not.
      for (let line = 0; line < count; line++) this.#internals.scroll(this.#internals._inputHandler._eraseAttrData());
      this.onDrawn(`${CSI}${count}S`);
    } else if (COUNTED.includes(name)) this.#parse(`${CSI}${count}${name}`);
    // xterm.js throws when it erases up to the very last cell.
    else if (name.endsWith('J') && first === 1 && cursorY === rows - 1 && cursorX >= cols - 1) this.#parse(`${CSI}2J`);
    else this.#parse(raw);
  }

  #print(text: string): void {
    let plain = '';
    for (const character of text) {
      if (character <= '~' || this.#internals.unicodeService.wcwidth(character.codePointAt(0) ?? 0) > 0) {
        plain += character;
        this.#last = character;
      } else {
        this.#parse(plain);
        plain = this.#last && this.#hasRoomForMark() ? character : '';
      }
    }
    this.#parse(plain);
  }

  #hasRoomForMark(): boolean {
    const buffer = this.terminal.buffer.active;
    const line = buffer.getLine(buffer.baseY + buffer.cursorY);
    const before = line?.translateToString(false, Math.max(buffer.cursorX - 2, 0), buffer.cursorX) ?? '';
    return before.length < LONGEST_CELL;
  }

  #parse(text: string): void {
    if (!text) return;
    this.#internals._inputHandler.parse(text);
    this.onDrawn(text);
  }

  #internalsOf(buffer: IBuffer): BufferInternals {
    return this.#internals.buffers[buffer.type === 'normal' ? 'normal' : 'alt'];
  }
}

function clamped(size: TerminalSize): TerminalSize {
  const within = (side: keyof TerminalSize, least: number) =>
    size[side] >= 1 ? Math.min(Math.max(Math.floor(size[side]), least), LARGEST[side]) : USUAL[side];
  return { columns: within('columns', 2), rows: within('rows', 1) };
}
