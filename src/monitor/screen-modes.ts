import { CSI, type Csi, ESC, type Token } from '../policy/escape-parser.ts';

const ST = `${ESC}\\`;
const [SHIFT_OUT, SHIFT_IN] = ['\x0e', '\x0f'];

const ALTERNATE_SCREENS = [47, 1047, 1049];
const MOUSE_TRACKING = [9, 1000, 1001, 1002, 1003];
const MOUSE_ENCODINGS = [1005, 1006, 1015, 1016];
const ON_BY_DEFAULT = [7, 25];
/**
 * Cursor keys, reverse video, reverse wrap, the backspace key, focus events, the wheel as arrow keys, bracketed paste,
 * grapheme clusters, colour-scheme reports and size reports.
 */
const OFF_BY_DEFAULT = [1, 5, 45, 67, 1004, 1007, 2004, 2027, 2031, 2048, ...MOUSE_TRACKING, ...MOUSE_ENCODINGS];
const DEEPEST_KEYBOARD_STACK = 16;

type ScreenName = 'normal' | 'alternate';

/** The settings that a program has changed in its terminal. The emulator knows only some, and shows fewer. */
export class ScreenModes {
  /** By name, in the order of setting: of two mouse encodings the later one counts. */
  readonly #changed = new Map<string, { set: string; reset: string }>();
  /** kitty's keyboard flags. The first entry is what holds when nothing has been pushed. */
  #keyboard: Record<ScreenName, number[]> = { normal: [0], alternate: [0] };
  /** The mode by which the alternate screen was entered. */
  #alternateMode: number | undefined;

  get alternateMode(): number | undefined {
    return this.#alternateMode;
  }

  get keyboardFlags(): number {
    return this.#keyboard[this.#screen].at(-1) ?? 0;
  }

  get #screen(): ScreenName {
    return this.#alternateMode ? 'alternate' : 'normal';
  }

  /** Undefined for a private mode that is not kept here. */
  isOn(mode: number): boolean | undefined {
    if (ON_BY_DEFAULT.includes(mode)) return !this.#changed.has(`?${mode}`);
    return OFF_BY_DEFAULT.includes(mode) ? this.#changed.has(`?${mode}`) : undefined;
  }

  set(): string {
    return [...this.#changed.values()].map(({ set }) => set).join('');
  }

  reset(): string {
    return [...this.#changed.values()].map(({ reset }) => reset).join('');
  }

  setKeyboard(screen: ScreenName): string {
    const [first, ...pushed] = this.#keyboard[screen];
    return (first ? `${CSI}=${first};1u` : '') + pushed.map((flags) => `${CSI}>${flags}u`).join('');
  }

  resetKeyboard(screen: ScreenName): string {
    const [first, ...pushed] = this.#keyboard[screen];
    return (pushed.length ? `${CSI}<${pushed.length}u` : '') + (first ? `${CSI}=0;1u` : '');
  }

  note(token: Token): void {
    if (token.type === 'csi') this.#noteCsi(token);
    else if (token.type === 'escape') this.#noteEscape(token.name);
    else if (token.type === 'osc') this.#noteOsc(token.body);
    else if (token.raw === SHIFT_OUT || token.raw === SHIFT_IN)
      this.#change('shift', token.raw === SHIFT_OUT, SHIFT_OUT, SHIFT_IN);
  }

  #noteCsi({ name, parameters }: Csi): void {
    const [first = 0, second = 0] = parameters;
    if (name === '?h' || name === '?l') for (const mode of parameters) this.#notePrivateMode(mode, name === '?h');
    else if (name === 'h' || name === 'l') {
      // Insert and new-line mode.
      for (const mode of parameters.filter((each) => each === 4 || each === 20))
        this.#change(`${mode}`, name === 'h', `${CSI}${mode}h`, `${CSI}${mode}l`);
    } else if (name === ' q' && first <= 6) this.#change('cursor shape', first > 0, `${CSI}${first} q`, `${CSI}0 q`);
    else if ((name === '>m' || name === '>n') && (first === 4 || first === 0))
      this.#change('modifyOtherKeys', name === '>m' && first * second > 0, `${CSI}>4;${second}m`, `${CSI}>4m`);
    else if (name === '>u' || name === '<u' || name === '=u') this.#noteKeyboard(name, first, second);
    else if (name === '!p') {
      for (const key of ['?1', '?7', '?25', '?45', '4', 'keypad', 'shift', '(', ')']) this.#changed.delete(key);
    }
  }

  #notePrivateMode(mode: number, isOn: boolean): void {
    const [on, off] = [`${CSI}?${mode}h`, `${CSI}?${mode}l`];
    if (MOUSE_TRACKING.includes(mode)) for (const each of MOUSE_TRACKING) this.#changed.delete(`?${each}`);
    if (ALTERNATE_SCREENS.includes(mode)) this.#alternateMode = isOn ? (this.#alternateMode ?? mode) : undefined;
    else if (mode === 66) this.#noteEscape(isOn ? '=' : '>');
    else if (ON_BY_DEFAULT.includes(mode)) this.#change(`?${mode}`, !isOn, off, on);
    else if (OFF_BY_DEFAULT.includes(mode)) this.#change(`?${mode}`, isOn, on, off);
  }

  #noteKeyboard(name: string, value: number, operation: number): void {
    const stack = this.#keyboard[this.#screen];
    const [flags, current] = [value & 31, this.keyboardFlags];
    if (name === '>u') stack.push(flags);
    else if (name === '<u') stack.splice(-(value || 1));
    else stack.splice(-1, 1, operation === 2 ? current | flags : operation === 3 ? current & ~flags : flags);
    if (stack.length === 0) stack.push(0);
    if (stack.length > DEEPEST_KEYBOARD_STACK) stack.splice(1, 1);
  }

  #noteEscape(name: string): void {
    const slot = name.charAt(0);
    if (name === '=' || name === '>') this.#change('keypad', name === '=', `${ESC}=`, `${ESC}>`);
    else if (/^[()][0AB]$/.test(name)) this.#change(slot, !name.endsWith('B'), ESC + name, `${ESC}${slot}B`);
    else if (name === 'c') {
      this.#changed.clear();
      this.#keyboard = { normal: [0], alternate: [0] };
      this.#alternateMode = undefined;
    }
  }

  #noteOsc(body: string): void {
    // The colours of the text, the background and the cursor.
    const [, set, reset] = /^(?:(1[012]);[\w#:/]{1,32}|1(1[012]);?)$/.exec(body) ?? [];
    const slot = set ?? reset;
    if (slot) this.#change(`colour ${slot}`, slot === set, `${ESC}]${body}${ST}`, `${ESC}]1${slot}${ST}`);
    // A link is closed on leaving, and never opened again.
    else if (body.startsWith('8;')) this.#change('link', !/^8;[^;]*;$/.test(body), '', `${ESC}]8;;${ST}`);
  }

  #change(name: string, isChanged: boolean, set: string, reset: string): void {
    this.#changed.delete(name);
    if (isChanged) this.#changed.set(name, { set, reset });
  }
}
