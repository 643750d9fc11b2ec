import { StringDecoder } from 'node:string_decoder';

/** `name` is a sequence without its parameters: `?h` for `CSI ? 25 h`, `(B` for `ESC ( B`. */
export interface Csi {
  type: 'csi';
  raw: string;
  name: string;
  parameters: number[];
}

export type Token =
  | { type: 'text' | 'control'; raw: string }
  | { type: 'escape'; raw: string; name: string }
  | Csi
  | { type: 'osc' | 'string'; raw: string; body: string; isCut: boolean };

export const ESC = '\x1b';
export const CSI = `${ESC}[`;
export const CANCEL = '\x18';
const SUBSTITUTE = '\x1a';
const BELL = '\x07';

/** More of a sequence than this is not kept. */
const LONGEST = 256;

/** Splits a program's output as a terminal does. Malformed sequences are dropped. */
export class EscapeParser {
  readonly #decoder = new StringDecoder('utf8');
  #state: 'text' | 'escape' | 'csi' | 'osc' | 'string' = 'text';
  #body = '';
  /** The letter that began a control string. */
  #opener = '';
  readonly #longestString: number;

  constructor(longestString = LONGEST) {
    this.#longestString = longestString;
  }

  get isInSequence(): boolean {
    return this.#state !== 'text';
  }

  /** The start of the sequence that the output ends in, unless that is a control string. */
  get unfinished(): string {
    if (this.#state === 'escape') return ESC + this.#body;
    return this.#state === 'csi' ? CSI + this.#body : '';
  }

  parse(chunk: Buffer): Token[] {
    const tokens: Token[] = [];
    for (const [run, control] of this.#decoder.write(chunk).matchAll(/(\p{Cc})|\P{Cc}+/gu)) {
      if (control) this.#control(control, tokens);
      else this.#printable(run, tokens);
    }
    return tokens;
  }

  /** What is left of a character that was cut short. */
  end(): Token[] {
    const raw = this.#decoder.end();
    return raw && !this.isInSequence ? [{ type: 'text', raw }] : [];
  }

  #control(raw: string, tokens: Token[]): void {
    const isInString = this.#state === 'osc' || this.#state === 'string';
    if (raw === CANCEL || raw === SUBSTITUTE) this.#enter('text');
    else if (raw === ESC || (isInString && raw === '\x9c') || (this.#state === 'osc' && raw === BELL)) {
      if (isInString) this.#endString(raw === BELL ? BELL : `${ESC}\\`, tokens);
      this.#enter(raw === ESC ? 'escape' : 'text');
    } else if (!isInString && raw < ' ') tokens.push({ type: 'control', raw });
  }

  #printable(run: string, tokens: Token[]): void {
    if (this.#state === 'text') return void tokens.push({ type: 'text', raw: run });
    if (this.#state === 'osc' || this.#state === 'string') return this.#keep(run, this.#longestString);

    const at = run.search(this.#state === 'csi' ? /[^ -?]/ : /[^ -/]/);
    this.#keep(at < 0 ? run : run.slice(0, at));
    if (at < 0) return;
    const final = run.charAt(at);
    const isFinal = final <= '~';
    if (!isFinal) this.#enter('text');
    else if (this.#state === 'csi') this.#endCsi(final, tokens);
    else this.#endEscape(final, tokens);
    const rest = run.slice(at + Number(isFinal));
    if (rest) this.#printable(rest, tokens);
  }

  #endEscape(final: string, tokens: Token[]): void {
    const name = this.#body + final;
    if (name === '[') return this.#enter('csi');
    this.#opener = name;
    if (name === ']') return this.#enter('osc');
    if (/^[PX^_]$/.test(name)) return this.#enter('string');
    if (name !== '\\' && name.length <= 3) tokens.push({ type: 'escape', raw: ESC + name, name });
    this.#enter('text');
  }

  #endCsi(final: string, tokens: Token[]): void {
    const body = this.#body;
    this.#enter('text');
    const [whole, prefix, list = '', intermediates] = /^([<-?]?)([\d:;]*)([ -/]{0,2})$/.exec(body) ?? [];
    if (whole === undefined || body.length >= LONGEST) return;
    const parameters = list.split(';').map((each) => Math.min(Number.parseInt(each, 10) || 0, 2 ** 31 - 1));
    tokens.push({ type: 'csi', raw: CSI + body + final, name: `${prefix}${intermediates}${final}`, parameters });
  }

  #endString(end: string, tokens: Token[]): void {
    const [type, body] = [this.#state === 'osc' ? 'osc' : 'string', this.#body] as const;
    tokens.push({ type, raw: ESC + this.#opener + body + end, body, isCut: body.length >= this.#longestString });
  }

  #keep(text: string, longest = LONGEST): void {
    this.#body += text.slice(0, longest - this.#body.length);
  }

  #enter(state: 'text' | 'escape' | 'csi' | 'osc' | 'string'): void {
    this.#state = state;
    this.#body = '';
  }
}
