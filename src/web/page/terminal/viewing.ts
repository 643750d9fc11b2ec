import type { RunStatus } from '../../../protocol/run-status.ts';
import type { Done, Failure } from '../../api.ts';
import { type FromTerminal, LONGEST_INPUT, type ToTerminal } from '../../terminal-items.ts';
import { link, type Result, stream } from '../client.ts';
import { whole } from '../format.ts';
import { Display } from './display.ts';

const ANSWER_MS = 5_000;
const NO_ANSWER: Failure = {
  cause: "The run's monitor did not answer, so typing is off.",
  fix: 'Try again once the terminal is live.',
};
const NOT_READ: Failure = {
  cause: 'The run does not read its input, so the last of yours was not sent, and typing is off.',
  fix: 'Type again once it has caught up.',
};
const TOO_LONG: Failure = {
  cause: `A paste may have ${whole(LONGEST_INPUT)} characters, so nothing was pasted.`,
  fix: 'Put the text in a file of the workspace.',
};

export interface Seen {
  phase: 'connecting' | 'queued' | 'live' | 'lost' | 'exited' | 'failed';
  run?: RunStatus;
  exitCode?: number | null;
  failure?: Failure | undefined;
  isTyping?: boolean;
  /** The start of the log is left out. */
  isCut?: boolean;
}

export interface ViewingListener {
  onChange(seen: Seen): void;
  onFailure(failure: Failure): void;
  onLeave(): void;
}

/** One run, shown in an element until it is closed, through any number of lost connections. */
export class Viewing {
  readonly display: Display;
  readonly #id: string;
  readonly #listener: ViewingListener;
  readonly #stopFollowing: () => void;
  #seen: Seen = { phase: 'connecting' };
  #stream: ReturnType<typeof stream> | undefined;
  /** Only while a click waits for the monitor's word. */
  #answer: ((failure?: Failure) => void) | undefined;

  constructor(id: string, parent: HTMLElement, listener: ViewingListener) {
    this.#id = id;
    this.#listener = listener;
    this.display = new Display(parent, {
      onInput: (type, input) =>
        input.length > LONGEST_INPUT ? listener.onFailure(TOO_LONG) : this.#send({ type, input }),
      onLeave: () => this.leave(),
      onRoom: () => this.#seen.isTyping && this.#send({ type: 'typing', size: this.display.room }),
    });
    this.#stopFollowing = link.on('change', () => this.follow());
    this.follow();
  }

  startTyping(): Promise<Result<Done>> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.#stopTyping(), ANSWER_MS);
      this.#answer = (failure) => {
        clearTimeout(timer);
        this.#answer = undefined;
        resolve(failure ? { failure } : { value: { warnings: [] } });
      };
      this.#send({ type: 'typing', size: this.display.room });
    });
  }

  /** Ends typing, as the user asks. */
  leave(): void {
    this.#stopTyping();
    this.#listener.onLeave();
  }

  close(): void {
    this.#stopFollowing();
    this.#stream?.leave();
    this.#answer?.(NO_ANSWER);
    this.display.close();
  }

  /** Asks for the run afresh. A server that has gone quiet is left, or it would take the keys late. */
  follow(): void {
    if (this.#seen.phase === 'exited') return;
    this.#stream?.leave();
    this.#stream = undefined;
    const isLive = link.connection === 'live';
    this.#change({ phase: isLive ? 'connecting' : 'lost', failure: undefined, isTyping: false, isCut: false });
    if (!isLive) return;
    let hasLog = false;
    const onItem = (item: ToTerminal) => {
      if (item.type === 'log' && (!hasLog || item.isCut)) this.display.reset();
      hasLog ||= item.type === 'log';
      this.#hear(item);
    };
    this.#stream = stream(
      'terminal',
      { run: this.#id },
      {
        onItem,
        onEnd: ({ value, failure }) =>
          this.#change({ phase: failure ? 'failed' : 'exited', exitCode: value?.exitCode, failure, isTyping: false }),
      },
    );
  }

  #hear(item: ToTerminal): void {
    if (item.type === 'run') {
      const { run } = item;
      const going = run.hasTerminal || run.state === 'exited' ? 'connecting' : 'live';
      this.#change({ run, phase: run.queued ? 'queued' : going, isTyping: false });
    } else if (item.type === 'typing') this.#hearTyping(item);
    else {
      if (item.type === 'draw' && item.size) {
        this.display.reset(item.size);
        this.#change({ phase: 'live' });
      }
      if (item.type === 'log' && item.isCut) this.#change({ isCut: true });
      const from = this.#stream;
      this.display.write(item.output, () => from?.send({ type: 'drawn' } satisfies FromTerminal));
    }
  }

  #hearTyping({ isOn, isFull }: Extract<ToTerminal, { type: 'typing' }>): void {
    if (isFull) {
      this.#stopTyping();
      this.#listener.onFailure(NOT_READ);
    } else if (isOn && this.#answer) {
      this.#answer();
      this.#change({ isTyping: true });
      this.display.focus();
    }
  }

  #stopTyping(): void {
    this.#send({ type: 'typing' });
    this.#change({ isTyping: false });
  }

  #send(item: FromTerminal): void {
    this.#stream?.send(item);
  }

  #change(change: Partial<Seen>): void {
    if (change.isTyping === false) this.#answer?.(NO_ANSWER);
    this.#seen = { ...this.#seen, ...change };
    this.display.setTyping(this.#seen.isTyping === true);
    this.#listener.onChange(this.#seen);
  }
}
