import { FitAddon } from '@xterm/addon-fit';
import { Unicode11Addon } from '@xterm/addon-unicode11';
import { type IEvent, Terminal } from '@xterm/xterm';
import type { TerminalSize } from '../../../protocol/guest.ts';
import { LARGEST_TERMINAL } from '../../terminal-items.ts';
import { openStrictly } from './strict-styles.ts';

/** xterm.js gives the rest of the page a turn only between writes. */
const SLICE = 2048;
const RESET = '\x1bc';
const HIDE_CURSOR = '\x1b[?25l';

/** What xterm.js does not publish. It fires just before the data of a key or of the mouse, and never before a reply. */
interface Internals {
  _core: { coreService: { onUserInput: IEvent<void> } };
}

export interface DisplayListener {
  onInput(type: 'keys' | 'paste', input: string): void;
  /** The key that leaves was pressed. */
  onLeave(): void;
  /** The room for the terminal has changed. */
  onRoom(): void;
}

/** xterm.js in an element of the page. Nothing comes out of it but what the user does while typing is on. */
export class Display {
  readonly #terminal: Terminal;
  readonly #fit = new FitAddon();
  readonly #closing = new AbortController();
  #isTyping = false;
  #isLog = false;

  constructor(parent: HTMLElement, { onInput, onLeave, onRoom }: DisplayListener) {
    const { fontFamily, color, backgroundColor } = getComputedStyle(parent);
    const terminal = new Terminal({
      allowProposedApi: true,
      logLevel: 'off',
      scrollback: 5000,
      fontFamily,
      fontSize: 13,
      theme: { foreground: color, background: backgroundColor },
    });
    this.#terminal = terminal;
    terminal.loadAddon(this.#fit);
    // As the monitor's screen has it.
    terminal.loadAddon(new Unicode11Addon());
    terminal.unicode.activeVersion = '11';
    const dropStyles = openStrictly(terminal, parent);

    let isUsers = false;
    (terminal as unknown as Internals)._core.coreService.onUserInput(() => {
      isUsers = true;
    });
    terminal.onData((input) => {
      if (isUsers && this.#isTyping) onInput('keys', input);
      isUsers = false;
    });
    terminal.attachCustomKeyEventHandler((event) => {
      if (!this.#isTyping) return event.shiftKey && event.key.startsWith('Page');
      if (!event.ctrlKey || event.altKey || (event.key !== ']' && event.code !== 'BracketRight')) return true;
      event.preventDefault();
      if (event.type === 'keydown') onLeave();
      return false;
    });
    // xterm.js would let a paste end its own brackets.
    const paste = (event: ClipboardEvent) => {
      event.preventDefault();
      event.stopPropagation();
      const input = event.clipboardData?.getData('text/plain');
      if (input && this.#isTyping) onInput('paste', input);
    };
    // A program that asks for the mouse cannot keep one who only watches from scrolling the page.
    const wheel = (event: WheelEvent) => {
      const isTaken = terminal.modes.mouseTrackingMode !== 'none' || terminal.buffer.active.type === 'alternate';
      if (isTaken && !this.#isTyping) event.stopPropagation();
    };
    const { signal } = this.#closing;
    parent.addEventListener('paste', paste, { capture: true, signal });
    parent.addEventListener('wheel', wheel, { capture: true, passive: true, signal });

    const observer = new ResizeObserver(() => (this.#isLog ? this.#resize(this.room) : onRoom()));
    observer.observe(parent, { box: 'border-box' });
    signal.onabort = () => {
      observer.disconnect();
      terminal.dispose();
      dropStyles();
    };
  }

  /** The size that would fill its element. */
  get room(): TerminalSize {
    const { cols, rows } = this.#fit.proposeDimensions() ?? this.#terminal;
    return { columns: Math.min(cols, LARGEST_TERMINAL.columns), rows: Math.min(rows, LARGEST_TERMINAL.rows) };
  }

  setTyping(isOn: boolean): void {
    this.#isTyping = isOn;
  }

  setScreenReader(isOn: boolean): void {
    this.#terminal.options.screenReaderMode = isOn;
  }

  focus(): void {
    this.#terminal.focus();
  }

  /** Empties it, for a screen of that size, or else for a log, which takes the room that there is. */
  reset(size?: TerminalSize): void {
    this.#terminal.write(size ? RESET : RESET + HIDE_CURSOR, () => {
      this.#isLog = !size;
      this.#terminal.options.convertEol = !size;
      this.#resize(size ?? this.room);
    });
  }

  write(output: string, onDrawn: () => void): void {
    for (let at = 0; at < output.length; at += SLICE) this.#terminal.write(output.slice(at, at + SLICE));
    this.#terminal.write('', onDrawn);
  }

  close(): void {
    this.#closing.abort();
  }

  #resize({ columns, rows }: TerminalSize): void {
    if (!this.#closing.signal.aborted) this.#terminal.resize(columns, rows);
  }
}
