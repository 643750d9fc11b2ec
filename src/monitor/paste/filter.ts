import { Transform, type TransformCallback } from 'node:stream';
import { LeaError, messageOf } from '../../errors.ts';
import type { HostEnvironment } from '../../policy/environment.ts';
import { PASTE_END, PASTE_START } from '../../policy/keys.ts';
import { type Gesture, type Input, PasteInput } from '../../policy/paste/input.ts';
import { isYes } from '../../policy/text.ts';
import type { Asker } from './asker.ts';
import type { ImageGiver } from './giver.ts';

/** How long the start of a paste waits for its end. */
const PASTE_END_MS = 500;

export type Giver = Pick<ImageGiver, 'give'>;

/** One terminal that shows a run. */
export interface PasteTerminal {
  env: HostEnvironment;
  /** Whether the program has asked to be told of pastes. */
  takesPastes(): boolean;
  asker: Asker;
}

/** Passes a terminal's input on in order, with the path of the sandbox's copy pasted for each image that is given. */
export class PasteFilter extends Transform {
  readonly #giver: Giver | undefined;
  readonly #terminal: PasteTerminal;
  readonly #input = new PasteInput();
  /** What has come while an image is on its way. */
  readonly #waiting: Input[] = [];
  #giving: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(giver: Giver | undefined, terminal: PasteTerminal) {
    super();
    this.#giver = giver;
    this.#terminal = terminal;
  }

  override _transform(chunk: Buffer, _encoding: string, done: TransformCallback): void {
    const { asker } = this.#terminal;
    clearTimeout(this.#timer);
    const inputs: Input[] = this.#giver
      ? this.#input.pass(chunk, performance.now())
      : [{ type: 'plain', bytes: chunk }];
    if (!asker.hear(chunk.toString('latin1'))) this.#send(inputs);
    if (this.#input.isHolding) this.#timer = setTimeout(() => this.#send(this.#input.flush()), PASTE_END_MS);
    done();
  }

  override _flush(done: TransformCallback): void {
    clearTimeout(this.#timer);
    this.#terminal.asker.close();
    this.#send(this.#input.flush());
    void this.#settled().then(() => done());
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#timer);
    this.#waiting.length = 0;
    this.#terminal.asker.close();
    done(error);
  }

  async #settled(): Promise<void> {
    while (this.#giving) await this.#giving;
  }

  #send(inputs: Input[]): void {
    this.#waiting.push(...inputs);
    while (!this.#giving) {
      const input = this.#waiting.shift();
      if (!input) return;
      if (input.type === 'plain' || !this.#giver || !this.#terminal.takesPastes()) this.push(input.bytes);
      else
        this.#giving = this.#replace(this.#giver, input).then((bytes) => {
          this.push(bytes);
          this.#giving = undefined;
          this.#send([]);
        });
    }
  }

  async #replace(giver: Giver, gesture: Gesture & Input): Promise<Buffer> {
    const { env, asker } = this.#terminal;
    try {
      const paths = await giver.give(gesture, { env, ask: (lines) => asker.ask(lines).then(isYes) });
      // A paste for each, since some agents attach only a path that stands alone.
      if (paths.length > 0) return Buffer.from(paths.map((path) => PASTE_START + path + PASTE_END).join(''));
    } catch (error) {
      const fix = error instanceof LeaError ? [error.fix] : [];
      await asker.ask([`No image was pasted. ${messageOf(error)}`, ...fix, 'Press a key to go back.']);
    }
    return gesture.bytes;
  }
}
