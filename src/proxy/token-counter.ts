import { type Tokens, totalOf } from '../policy/api/tokens.ts';
import { readUsage, type UsageRow, utcDay, withCalls, writeUsage } from '../protocol/usage.ts';

const PROGRESS_MS = 100;
const RETRY_MS = 1_000;

/** One call's place in the count. If nothing more is said of it, it stands at what it had used when last saved. */
export interface CountedCall {
  /** More of the answer has come. */
  advance(): void;
  /** Ends the call with what it used, or with nothing if the provider turned it down. */
  settle(tokens: Tokens | undefined): void;
}

/** The calls that began on one UTC day. */
interface DayCount {
  day: string;
  budget: number | null;
  /** What the file held before this proxy wrote to it. Undefined until it can be read. */
  earlier?: UsageRow[];
  ended: UsageRow[];
  underWay: Set<() => UsageRow>;
}

/**
 * The sandbox's count of tokens. A proxy is usually ended by SIGKILL, and has no last word. So a call is on disk, as an
 * estimate, before it goes out, and the figure is corrected as the answer passes.
 */
export class TokenCounter {
  readonly #directory: string;
  readonly #now: () => Date;
  readonly #onError: (error: unknown) => void;
  readonly #days = new Map<string, DayCount>();
  readonly #unsaved = new Set<DayCount>();
  #timer: NodeJS.Timeout | undefined;
  #isFailing = false;

  constructor(directory: string, now: () => Date, onError: (error: unknown) => void) {
    this.#directory = directory;
    this.#now = now;
    this.#onError = onError;
  }

  /** With the calls that are under way. Undefined when the day's count cannot be read. */
  spentToday(): number | undefined {
    try {
      return this.#rowsOf(this.#today()).reduce((spent, row) => spent + totalOf(row), 0);
    } catch {
      return undefined;
    }
  }

  /** Counts a call that is about to go out. `soFar` gives what it has used at any moment. */
  open(provider: string, model: string, soFar: () => Tokens, budget: number | null = null): CountedCall {
    const count = this.#today();
    count.budget = budget;
    const rowOf = (tokens: Tokens) => ({ provider, model, calls: 1, ...tokens });
    const call = () => rowOf(soFar());
    count.underWay.add(call);
    this.#unsaved.add(count);
    this.save();
    return {
      advance: () => {
        this.#unsaved.add(count);
        this.#saveIn(PROGRESS_MS);
      },
      settle: (tokens) => {
        if (!count.underWay.delete(call)) return;
        if (tokens) count.ended = withCalls(count.ended, rowOf(tokens));
        this.#unsaved.add(count);
        this.save();
      },
    };
  }

  /** What cannot be written, as on a full disk, is kept and tried again. */
  save(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const count of this.#unsaved) {
      try {
        writeUsage(this.#directory, count.day, this.#rowsOf(count), count.budget);
        this.#unsaved.delete(count);
      } catch (error) {
        // Once for each gap, or the proxy's own output would grow with every try.
        if (!this.#isFailing) this.#onError(error);
      }
    }
    this.#isFailing = this.#unsaved.size > 0;
    if (this.#isFailing) this.#saveIn(RETRY_MS);
  }

  #saveIn(ms: number): void {
    this.#timer ??= setTimeout(() => this.save(), ms).unref();
  }

  #rowsOf(count: DayCount): UsageRow[] {
    count.earlier ??= readUsage(this.#directory, count.day);
    return [...count.ended, ...[...count.underWay].map((call) => call())].reduce(withCalls, count.earlier);
  }

  #today(): DayCount {
    const day = utcDay(this.#now());
    const count = this.#days.get(day) ?? { day, budget: null, ended: [], underWay: new Set() };
    this.#days.set(day, count);
    return count;
  }
}
