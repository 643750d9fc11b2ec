import { setImmediate } from 'node:timers/promises';
import type { IBuffer } from '@xterm/headless';
import { CANCEL, CSI, ESC, EscapeParser, type Token } from '../policy/escape-parser.ts';
import type { TerminalSize } from '../protocol/guest.ts';
import { Emulator } from './screen-emulator.ts';
import { ScreenModes } from './screen-modes.ts';
import { lastDrawnRow, PLAIN, paintLines, styleOf } from './screen-paint.ts';

const SLICE_BYTES = 4096;
/** How long parsing may keep the rest of the monitor waiting. */
const TURN_MS = 8;
const BRACKETED_PASTE = 2004;
/** A longer one goes without its scrollback. */
const LONGEST_PICTURE = 2 ** 20;
const OSC = new RegExp(`${ESC}\\][^${ESC}]*${ESC}\\\\`, 'g');
const [SAVE_CURSOR, RESTORE_CURSOR] = [`${ESC}7`, `${ESC}8`];

/** What a run's terminal shows, kept so that a real terminal can join it and leave it at any time. */
export class Screen {
  readonly #parser = new EscapeParser();
  readonly #modes = new ScreenModes();
  readonly #emulator: Emulator;
  readonly #onReply: (bytes: Buffer) => void;
  #queue: Promise<unknown> = Promise.resolve();
  #busyMs = 0;
  #writes = 0;
  #isDisposed = false;

  constructor(size: TerminalSize, onReply: (bytes: Buffer) => void) {
    this.#onReply = onReply;
    this.#emulator = new Emulator(size);
    this.#emulator.terminal.onData((text) => onReply(Buffer.from(text)));
  }

  /** Settles once the bytes are parsed, and never rejects. */
  write(bytes: Buffer): Promise<void> {
    return this.#inTurn(async () => {
      if (bytes.length > 0) this.#writes++;
      let since = performance.now() - this.#busyMs;
      for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
        for (const token of this.#parser.parse(bytes.subarray(at, at + SLICE_BYTES))) {
          tolerate(() => this.#apply(token));
          if (performance.now() - since < TURN_MS) continue;
          await setImmediate();
          since = performance.now();
        }
      }
      this.#busyMs = performance.now() - since;
    });
  }

  resize(size: TerminalSize): void {
    void this.#inTurn(() => tolerate(() => this.#emulator.resize(size)));
  }

  /** Makes a terminal of this size show the screen. That terminal has default modes and its cursor on a fresh line. */
  repaint(): Promise<string> {
    // The output that follows completes the unfinished sequence, which would otherwise show as text.
    return this.#inTurn(() => this.#paint(0) + this.#parser.unfinished);
  }

  /** Tells of all that is drawn from now on, as the emulator gets it, and of each new size. */
  mirror(onDrawn: (text: string) => void, onResize: () => void): void {
    this.#emulator.onDrawn = onDrawn;
    this.#emulator.terminal.onResize(onResize);
  }

  /** The screen for a mirror, given before anything more is drawn. It leaves the mirror's own colours alone. */
  picture(take: (text: string, size: TerminalSize, tookMs: number) => void): Promise<void> {
    return this.#inTurn(() => {
      const since = performance.now();
      const { buffer, cols, rows } = this.#emulator.terminal;
      const whole = this.#paint(0);
      const text = whole.length > LONGEST_PICTURE ? this.#paint(buffer.normal.baseY) : whole;
      take(text.replace(OSC, ''), { columns: cols, rows }, performance.now() - since);
    });
  }

  /** Gives back a terminal that shows this screen. The screen itself stays as it is. */
  leave(): Promise<string> {
    return this.#inTurn(() => {
      const { buffer, modes: emulated } = this.#emulator.terminal;
      const modes = this.#modes;
      const parts = [this.#parser.isInSequence ? CANCEL : '', emulated.synchronizedOutputMode ? `${CSI}?2026l` : ''];
      let row = buffer.active.cursorY;
      if (emulated.originMode) parts.push(`${CSI}?6l`, moveTo(row, 0));
      if (modes.alternateMode) {
        // Terminals differ in whether the two screens share a scroll region and a saved cursor.
        if (this.#emulator.scrollRegion(buffer.alternate)) parts.push(`${CSI}r`, moveTo(row, 0));
        parts.push(modes.resetKeyboard('alternate'), `${CSI}?${modes.alternateMode}l`);
        if (modes.alternateMode === 1049) row = this.#emulator.savedCursor(buffer.normal).row;
      }
      if (this.#emulator.scrollRegion(buffer.normal)) parts.push(SAVE_CURSOR, `${CSI}r`, RESTORE_CURSOR);
      const resets = [...parts, modes.resetKeyboard('normal'), modes.reset()].join('');
      if (!resets && styleOf(this.#emulator.pen) === PLAIN) return '';
      // By line feeds, since a terminal that was there from the start began on a row of its own.
      return `${resets}${PLAIN}\r${'\n'.repeat(Math.max(lastDrawnRow(buffer.normal) + 1 - row, 0))}`;
    });
  }

  /** As `leave`, for a while. `restore` then does as `repaint`, without what that terminal has already. */
  lend(): { reset: Promise<string>; restore(): Promise<string> } {
    const reset = this.leave();
    const noted = this.#inTurn(() => ({ writes: this.#writes, seen: this.#emulator.markScrollback() }));
    const restore = async () => {
      const { writes, seen } = await noted;
      const { baseY, cursorX } = this.#emulator.terminal.buffer.normal;
      const firstRow = Math.min(seen.line + 1, baseY);
      seen.dispose();
      const goesOnBelow = writes === this.#writes && cursorX === 0 && (await reset) === '';
      return goesOnBelow ? '' : this.#paint(firstRow) + this.#parser.unfinished;
    };
    return { reset, restore: () => this.#inTurn(restore) };
  }

  get takesPastes(): boolean {
    return this.#modes.isOn(BRACKETED_PASTE) === true;
  }

  /** The text that shows, if the program has bracketed paste on. */
  get prompt(): string | undefined {
    if (!this.takesPastes) return undefined;
    const { buffer, rows } = this.#emulator.terminal;
    const lineAt = (row: number) => buffer.active.getLine(buffer.active.baseY + row)?.translateToString(true);
    return Array.from({ length: rows }, (_, row) => lineAt(row)).join('\n');
  }

  dispose(): void {
    void this.#inTurn(() => {
      this.#isDisposed = true;
      this.#emulator.terminal.dispose();
    });
  }

  #inTurn<T>(step: () => T | Promise<T>): Promise<T> {
    const result = this.#queue.then(step);
    this.#queue = result.catch(() => {});
    return result;
  }

  #paint(firstRow: number): string {
    const { buffer, cols } = this.#emulator.terminal;
    const modes = this.#modes;
    const parts = [`${PLAIN}\r${CSI}J`, paintLines(buffer.normal, cols, firstRow)];
    parts.push(this.#saveCursor(buffer.normal), modes.setKeyboard('normal'));
    if (modes.alternateMode) {
      parts.push(`${CSI}?${modes.alternateMode}h${PLAIN}${CSI}H${CSI}J`, paintLines(buffer.alternate, cols));
      parts.push(this.#saveCursor(buffer.alternate), modes.setKeyboard('alternate'));
    }
    return [...parts, this.#placeCursor(), styleOf(this.#emulator.pen), modes.set()].join('');
  }

  #apply(token: Token): void {
    if (this.#isDisposed) return;
    const answer = this.#answerTo(token);
    if (answer) return this.#onReply(Buffer.from(answer));
    this.#modes.note(token);
    this.#emulator.apply(token);
  }

  /** The emulator answers for the cursor's position, the size and the device attributes. */
  #answerTo(token: Token): string | undefined {
    if (token.type !== 'csi') return undefined;
    const [first = 0] = token.parameters;
    if (token.name === '?u') return `${CSI}?${this.#modes.keyboardFlags}u`;
    if (token.name === '>q') return `${ESC}P>|lea${ESC}\\`;
    const isOn = token.name === '?$p' ? this.#modes.isOn(first) : undefined;
    return isOn === undefined ? undefined : `${CSI}?${first};${isOn ? 1 : 2}$y`;
  }

  #saveCursor(buffer: IBuffer): string {
    const { row, column, pen } = this.#emulator.savedCursor(buffer);
    return moveTo(row, column) + styleOf(pen) + SAVE_CURSOR;
  }

  #placeCursor(): string {
    const { buffer, cols, modes } = this.#emulator.terminal;
    const { baseY, cursorX, cursorY } = buffer.active;
    const region = this.#emulator.scrollRegion(buffer.active);
    const setUp =
      (region ? `${CSI}${region.top + 1};${region.bottom + 1}r` : '') + (modes.originMode ? `${CSI}?6h` : '');
    const row = Math.max(cursorY - (modes.originMode ? (region?.top ?? 0) : 0), 0);
    // Only printing the last character again leaves a cursor that is about to wrap.
    const line = buffer.active.getLine(baseY + cursorY);
    const column = line?.getCell(cols - 1)?.getWidth() === 0 ? cols - 2 : cols - 1;
    const cell = cursorX >= cols ? line?.getCell(column) : undefined;
    if (!cell?.getChars() || column + cell.getWidth() !== cols) return setUp + moveTo(row, cursorX);
    return setUp + moveTo(row, column) + styleOf(cell) + cell.getChars();
  }
}

function moveTo(row: number, column: number): string {
  return `${CSI}${row + 1};${column + 1}H`;
}

/** A fault in the emulator may spoil the picture, and must not end the run. */
function tolerate(step: () => void): void {
  try {
    step();
  } catch {}
}
