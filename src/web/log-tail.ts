import { TerminalText } from '../policy/terminal-text.ts';
import type { Output } from '../protocol/output-log.ts';
import type { ToTerminal } from './terminal-items.ts';

const KEPT_BYTES = 2 ** 17;

const freshFilters = () => ({ stdout: new TerminalText({ colour: true }), stderr: new TerminalText({ colour: true }) });

/** The newest of a run's output that a page has yet to be sent. Only that is made into text. */
export class LogTail {
  readonly #parts: Output[] = [];
  #bytes = 0;
  #isCut = false;
  #filters = freshFilters();

  add(part: Output | { skipped: true }): void {
    if ('skipped' in part) this.#keep(0);
    else {
      this.#parts.push(part);
      this.#bytes += part.bytes.length;
      if (this.#bytes > 2 * KEPT_BYTES) this.#keep(KEPT_BYTES);
    }
  }

  /** Undefined if there is nothing new. */
  take(isLast: boolean): ToTerminal | undefined {
    const isCut = this.#isCut;
    if (isCut) this.#filters = freshFilters();
    const texts = this.#parts.splice(0).map(({ stream, bytes }) => this.#filters[stream].pass(bytes));
    if (isLast) texts.push(...Object.values(this.#filters).map((filter) => filter.end()));
    [this.#bytes, this.#isCut] = [0, false];
    const output = texts.join('');
    return output || isCut ? { type: 'log', output, isCut } : undefined;
  }

  #keep(bytes: number): void {
    let dropped = 0;
    while (this.#bytes > bytes) this.#bytes -= this.#parts[dropped++]?.bytes.length ?? this.#bytes;
    this.#parts.splice(0, dropped);
    this.#isCut = true;
  }
}
