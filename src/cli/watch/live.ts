import { setImmediate as breathe } from 'node:timers/promises';
import type { LogEvent } from '../../protocol/events.ts';
import type { Caller } from '../../sandbox/target.ts';
import { type Cursor, endOfAudit, followAudit, newestEvents } from '../../supervision/audit/read.ts';
import { terminalSize } from '../terminal.ts';
import { runAction } from './actions.ts';
import { type Action, press } from './keys.ts';
import { type Overview, oversee } from './overview.ts';
import { render } from './render.ts';
import { Screen } from './screen.ts';
import { drawn, everyTick, reselect, tick, type WatchState } from './state.ts';
import { isTraffic, mergeTraffic } from './traffic.ts';

const BACKLOG = { events: 500, ms: 3_600_000 };
const BATCH = 500;

/** Joins the log, the keys and the screen. What each of them means is decided elsewhere. */
export class LiveView {
  readonly #caller: Caller;
  readonly #ending: AbortController;
  readonly #look: () => Overview;
  readonly #start: Cursor;
  readonly #unmerged: LogEvent[];
  readonly #screen: Screen;
  #state: WatchState;

  constructor(caller: Caller, ending: AbortController) {
    const now = Date.now();
    this.#caller = caller;
    this.#ending = ending;
    this.#look = oversee(caller);
    this.#start = endOfAudit(caller.paths);
    this.#unmerged = newestEvents(caller.paths, {}, BACKLOG.events, this.#start)
      .events.filter((event) => isTraffic(event) && now - Date.parse(event.time) < BACKLOG.ms)
      .reverse();
    this.#state = { overview: this.#look(), traffic: [], now };
    this.#screen = new Screen(!caller.env.NO_COLOR);
  }

  /** Lasts until the user quits or `ending` is aborted, and gives the terminal back whatever happens. */
  async run(): Promise<void> {
    const end = () => this.#ending.abort();
    process.stdin.setEncoding('utf8').on('data', this.#onInput).on('end', end).on('error', end);
    process.stdout.on('resize', this.#onResize);
    try {
      await Promise.all([this.#follow(), everyTick(this.#ending.signal, () => this.#refresh())]);
    } finally {
      end();
      process.stdin.off('data', this.#onInput);
      process.stdout.off('resize', this.#onResize);
      this.#screen.close();
    }
  }

  async #follow(): Promise<void> {
    for await (const event of followAudit(
      this.#caller.paths,
      {},
      { signal: this.#ending.signal, after: this.#start },
    )) {
      if (!isTraffic(event) || this.#unmerged.push(event) < BATCH) continue;
      // A flood must neither fill memory nor keep keys and frames waiting.
      this.#merge();
      await breathe();
    }
  }

  #merge(): void {
    const { traffic, selected } = this.#state;
    this.#state = { ...this.#state, traffic: mergeTraffic(traffic, this.#unmerged.splice(0), selected) };
  }

  #refresh(): void {
    this.#merge();
    this.#show(tick(this.#state, this.#look(), Date.now()));
  }

  #show(state: WatchState): void {
    if (this.#ending.signal.aborted) return;
    const { lines, extent } = render(state, terminalSize());
    this.#screen.draw(lines);
    this.#state = drawn(state, extent);
  }

  async #act(action: Action): Promise<void> {
    const notice = await runAction(this.#caller, action);
    const { selected } = this.#state;
    // A refusal stays in the list, and would keep the selection from the next question.
    this.#show(reselect({ ...this.#state, isBusy: false, notice, selected: 'entry' in action ? undefined : selected }));
  }

  readonly #onInput = (input: string): void => {
    const { state, effect } = press(this.#state, input);
    this.#show(state);
    if (effect === 'quit') this.#ending.abort();
    else if (effect) void this.#act(effect);
  };

  readonly #onResize = (): void => {
    this.#screen.forget();
    this.#show(this.#state);
  };
}
