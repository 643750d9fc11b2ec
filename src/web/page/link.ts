import type { Failure } from '../api.ts';
import { BEAT_MS, type FromPage, SOCKET_PATH, type ToPage } from '../frames.ts';

/** `quiet` is a server that is connected and says nothing. `locked` means that this browser has not been let in. */
export type Connection = 'connecting' | 'live' | 'quiet' | 'lost' | 'locked';

export type Ending = { value?: unknown; failure?: Failure | undefined };

const QUIET_MS = 4 * BEAT_MS;
const RETRY_MS = 1_000;
/** Chromium drops connections when the host's network changes, as it does when a sandbox starts or stops. */
const RECONNECTING_MS = 3_000;
/** Storage belongs to one origin, and so to one port. */
const SESSION_KEY = 'session';

const WHAT_ELSE = 'To stop every sandbox, run lea estop in a terminal.';
const NOT_SENT: Failure = { cause: 'lea web does not answer, so nothing was done.', fix: WHAT_ELSE };
export const CUT_SHORT: Failure = {
  cause: 'The connection was lost before lea web answered, so this may or may not have been done.',
  fix: WHAT_ELSE,
};

interface Pending {
  onItem(item: unknown): void;
  onEnd(ending: Ending): void;
  /** Until it has been sent. */
  unsent?: { frame: FromPage; timer: ReturnType<typeof setTimeout> } | undefined;
}

/** This tab's connection to lea web, made again whenever it is lost. */
export class Link extends EventTarget {
  connection: Connection = 'connecting';
  readonly #pending = new Map<number, Pending>();
  #socket: WebSocket | undefined;
  #token: string | undefined;
  #calls = 0;
  #silence: ReturnType<typeof setTimeout> | undefined;

  constructor() {
    super();
    this.#token = new URLSearchParams(location.search).get('token') ?? undefined;
    history.replaceState(null, '', `/${location.hash}`);
    this.#connect();
  }

  /** Starts a call. `onEnd` hears of it once, unless it is left. */
  open(name: string, parameters: unknown, listener: Pending): { send(item: unknown): void; leave(): void } {
    const id = ++this.#calls;
    const timer = setTimeout(() => this.#end(id, { failure: NOT_SENT }), RECONNECTING_MS);
    this.#pending.set(id, { ...listener, unsent: { frame: { type: 'call', id, name, parameters }, timer } });
    this.#sendCalls();
    return {
      send: (value) => void (this.#pending.has(id) && this.#send({ type: 'item', id, value })),
      leave: () => void (this.#pending.delete(id) && this.#send({ type: 'end', id })),
    };
  }

  /** Hears one kind of news, or with `welcome`, each new connection, or with `change`, each change of `connection`. */
  on<T>(name: string, take: (value: T) => void): () => void {
    const listener = (event: Event) => take((event as CustomEvent<T>).detail);
    this.addEventListener(name, listener);
    return () => this.removeEventListener(name, listener);
  }

  #connect(): void {
    const socket = new WebSocket(`ws://${location.host}${SOCKET_PATH}`);
    const hello = (): FromPage => ({
      type: 'hello',
      token: this.#token,
      session: localStorage.getItem(SESSION_KEY) ?? undefined,
    });
    socket.onopen = () => socket.send(JSON.stringify(hello()));
    socket.onmessage = ({ data }) => this.#hear(socket, JSON.parse(data));
    socket.onclose = () => {
      this.#socket = undefined;
      clearTimeout(this.#silence);
      if (this.connection !== 'locked') this.#become('lost');
      for (const [id, { unsent }] of this.#pending) if (!unsent) this.#end(id, { failure: CUT_SHORT });
      setTimeout(() => this.#connect(), RETRY_MS);
    };
    if (this.connection === 'connecting') this.#expectWord();
  }

  #hear(socket: WebSocket, frame: ToPage): void {
    if (frame.type === 'locked') return this.#become('locked');
    if (frame.type === 'welcome') {
      localStorage.setItem(SESSION_KEY, frame.session);
      [this.#socket, this.#token] = [socket, undefined];
      this.#sendCalls();
      this.#tell('welcome');
    }
    this.#become('live');
    this.#expectWord();
    if (frame.type === 'news') this.#tell(frame.name, frame.value);
    if (frame.type === 'item') this.#pending.get(frame.id)?.onItem(frame.value);
    if (frame.type === 'end') this.#end(frame.id, frame);
  }

  #expectWord(): void {
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => this.#become('quiet'), QUIET_MS);
  }

  #sendCalls(): void {
    for (const pending of this.#socket ? this.#pending.values() : []) {
      if (!pending.unsent) continue;
      clearTimeout(pending.unsent.timer);
      this.#send(pending.unsent.frame);
      pending.unsent = undefined;
    }
  }

  #send(frame: FromPage): void {
    this.#socket?.send(JSON.stringify(frame));
  }

  #end(id: number, ending: Ending): void {
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    pending?.onEnd(ending);
  }

  #become(connection: Connection): void {
    if (connection === this.connection) return;
    this.connection = connection;
    this.#tell('change');
  }

  #tell(name: string, detail?: unknown): void {
    this.dispatchEvent(new CustomEvent(name, { detail }));
  }
}
