import type { Writable } from 'node:stream';
import { pasted } from '../policy/keys.ts';
import type { ToMonitor } from '../protocol/client.ts';
import type { TerminalSize } from '../protocol/guest.ts';
import type { ClientChannel } from './attachment.ts';
import type { Screen } from './screen.ts';

/** One who is further behind than this gets a new picture in place of the output. */
const MOST_BEHIND = 2 ** 17;
const MOST_UNREAD_BYTES = 2 ** 20;
const FRAME_MS = 16;
/** The run waits while a picture is made, so the next comes after this long, or after twenty times as long as that took. */
const PICTURES = { leastMs: 100, restFactor: 20 };

/** What one who types may do to a run. */
export interface Controls {
  stdin: Writable;
  onInput(bytes: Buffer): void;
  /** Without a size, it goes back to that of whoever is left. */
  resize(size: TerminalSize | undefined): void;
}

interface Watcher {
  channel: ClientChannel;
  /** What it has yet to be sent. Undefined if it needs a picture. */
  behind: string | undefined;
  isDrawing: boolean;
  /** Its terminal's, while it types. */
  size: TerminalSize | undefined;
}

/** Those who watch a run's terminal. The run never waits for them, and knows of none until they type. */
export class Watchers {
  readonly #screen: Screen;
  readonly #controls: Controls;
  readonly #all = new Set<Watcher>();
  #timer: NodeJS.Timeout | undefined;
  #pictureAt = 0;

  constructor(screen: Screen, controls: Controls) {
    this.#screen = screen;
    this.#controls = controls;
    screen.mirror(
      (text) => this.#note(text),
      () => this.#note(undefined),
    );
  }

  /** That of one who is typing, if anybody is. */
  get size(): TerminalSize | undefined {
    return [...this.#all].findLast(({ size }) => size)?.size;
  }

  add(channel: ClientChannel): void {
    const watcher: Watcher = { channel, behind: undefined, isDrawing: false, size: undefined };
    this.#all.add(watcher);
    channel.onMessage = (message) => this.#hear(watcher, message);
    void channel.closed.then(() => {
      if (this.#all.delete(watcher) && watcher.size) this.#controls.resize(undefined);
    });
    this.#sendSoon();
  }

  /** Each gets the last screen, however slow it is. */
  async end(code: number): Promise<void> {
    const all = [...this.#all];
    this.#all.clear();
    if (all.length > 0) await this.#sendPicture(all);
    for (const { channel } of all) {
      channel.onMessage = () => {};
      channel.send({ type: 'exited', code });
      channel.close();
    }
  }

  #note(text: string | undefined): void {
    for (const watcher of this.#all) {
      const { behind } = watcher;
      const canFollow = text !== undefined && behind !== undefined && behind.length < MOST_BEHIND;
      watcher.behind = canFollow ? behind + text : undefined;
    }
    this.#sendSoon();
  }

  #sendSoon(): void {
    if (this.#all.size > 0) this.#timer ??= setTimeout(() => this.#send(), FRAME_MS);
  }

  #send(): void {
    this.#timer = undefined;
    const ready = [...this.#all].filter(({ isDrawing }) => !isDrawing);
    for (const watcher of ready) if (watcher.behind) this.#draw(watcher, watcher.behind);
    const lost = ready.filter(({ behind }) => behind === undefined);
    if (lost.length === 0) return;
    if (performance.now() < this.#pictureAt) this.#sendSoon();
    else void this.#sendPicture(lost);
  }

  async #sendPicture(watchers: Watcher[]): Promise<void> {
    for (const watcher of watchers) watcher.isDrawing = true;
    this.#pictureAt = Number.POSITIVE_INFINITY;
    let restMs = PICTURES.leastMs;
    try {
      await this.#screen.picture((text, size, tookMs) => {
        restMs = Math.max(restMs, PICTURES.restFactor * tookMs);
        for (const watcher of watchers) this.#draw(watcher, text, size);
      });
    } catch {
      for (const { channel } of watchers) channel.destroy();
    }
    this.#pictureAt = performance.now() + restMs;
  }

  #draw(watcher: Watcher, output: string, size?: TerminalSize): void {
    [watcher.behind, watcher.isDrawing] = ['', true];
    watcher.channel.send({ type: 'draw', output, size });
  }

  #hear(watcher: Watcher, message: ToMonitor): void {
    if (message.type === 'drawn') {
      watcher.isDrawing = false;
      this.#sendSoon();
    } else if (message.type === 'typing') this.#setTyping(watcher, message.size);
    else if (message.type === 'keys') this.#type(watcher, message.input);
    else if (message.type === 'paste') this.#type(watcher, pasted(message.input, this.#screen.takesPastes));
  }

  #setTyping(watcher: Watcher, size: TerminalSize | undefined, isFull = false): void {
    const before = watcher.size;
    watcher.size = size;
    if (size || before) this.#controls.resize(size);
    if (!size || !before) watcher.channel.send({ type: 'typing', isOn: size !== undefined, isFull });
  }

  /** Past the filter for pasted images, so that no key of a watcher's reads the host's clipboard or files. */
  #type(watcher: Watcher, input: string): void {
    const { stdin, onInput } = this.#controls;
    if (!watcher.size || !stdin.writable) return;
    if (stdin.writableLength > MOST_UNREAD_BYTES) return this.#setTyping(watcher, undefined, true);
    const bytes = Buffer.from(input);
    stdin.write(bytes);
    onInput(bytes);
  }
}
