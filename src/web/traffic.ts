import { causeAndFix } from '../errors.ts';
import type { EgressPolicy } from '../policy/rules.ts';
import { type LogEvent, parseEvent } from '../protocol/events.ts';
import { type Bookmark, endOfJournal, entriesBefore } from '../protocol/journal-reader.ts';
import { sandboxFiles } from '../sandbox/identity.ts';
import { readRecord } from '../sandbox/record.ts';
import type { Caller } from '../sandbox/target.ts';
import { type Chain, chainsOf } from '../supervision/audit/chains.ts';
import { rulesAt } from '../supervision/egress/inspect.ts';
import { type Standing, standingOf } from '../supervision/egress/standing.ts';
import { type TrafficRow, withEvents } from './traffic-rows.ts';

/** As far back as `lea egress denied` looks. */
const WINDOW_MS = 86_400_000;
const MOST_PER_CHAIN = 5_000;
const READING_MS = 150;
const RULES_MS = 1_000;

export interface ShownRow extends TrafficRow {
  /** For a refusal, by its sandbox's rules as they are now. A text says why those are not known. */
  now?: Standing | string;
}

export interface Traffic {
  rows: ShownRow[];
  /** Some logs have yet to be read. */
  isLoading: boolean;
  /** There was more than the rows hold or count. */
  isCut: boolean;
  /** The logs that cannot be read. */
  problems: string[];
}

/** The last day's traffic, read once for all tabs. Each chain is read apart, so that no flood hides another's events. */
export class TrafficWatch {
  readonly #caller: Caller;
  readonly #seen = new Map<string, Bookmark>();
  readonly #problems = new Map<string, string>();
  readonly #rules = new Map<string, { policy: EgressPolicy | string; until: number }>();
  #waiting: Chain[] = [];
  #rows: TrafficRow[] = [];
  #isLoading = true;
  #cutAt = 0;
  #last: { traffic: Traffic; at: number } | undefined;

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  /** A look that is at most `ageMs` old will do. */
  look(ageMs = 0): Traffic {
    if (this.#last && performance.now() - this.#last.at < ageMs) return this.#last.traffic;
    const since = Date.now() - WINDOW_MS;
    this.#catchUp(since);
    this.#rows = this.#rows.filter(({ event }) => Date.parse(event.time) >= since);
    const traffic = {
      rows: this.#rows.map((row) => (row.event.result === 'refused' ? { ...row, now: this.#judge(row.event) } : row)),
      isLoading: this.#isLoading,
      isCut: this.#cutAt > since,
      problems: [...new Set(this.#problems.values())],
    };
    this.#last = { traffic, at: performance.now() };
    return traffic;
  }

  /** What there is no time for waits for the next look. */
  #catchUp(since: number): void {
    const deadline = performance.now() + READING_MS;
    if (this.#waiting.length === 0) {
      this.#waiting = chainsOf(this.#caller.paths);
      for (const key of this.#problems.keys())
        if (!this.#waiting.some((chain) => chain.key === key)) this.#problems.delete(key);
    }
    for (let chain = this.#waiting.shift(); chain; chain = this.#waiting.shift()) {
      try {
        this.#read(chain, since);
        this.#problems.delete(chain.key);
      } catch (error) {
        this.#problems.set(chain.key, `The log in ${chain.directory} cannot be read: ${causeAndFix(error)}`);
      }
      if (performance.now() > deadline) break;
    }
    this.#isLoading &&= this.#waiting.length > 0;
  }

  #read({ key, directory, name }: Chain, since: number): void {
    const end = endOfJournal(directory, name);
    const earlier = this.#seen.get(key);
    // A purged sandbox's chains begin again.
    const seen = earlier && !precedes(end, earlier) ? earlier : { segment: 0, offset: 0 };
    const events: LogEvent[] = [];
    for (const { text, next } of precedes(seen, end) ? entriesBefore(directory, name, end) : []) {
      const event = parseEvent(text);
      if (precedes(next, seen) || (event && Date.parse(event.time) < since)) break;
      if (event && events.push(event) === MOST_PER_CHAIN) break;
    }
    this.#seen.set(key, end);
    if (events.length === 0) return;
    const { rows, isCut } = withEvents(this.#rows, events.reverse());
    this.#rows = rows;
    if (isCut || events.length === MOST_PER_CHAIN) this.#cutAt = Date.now();
  }

  #judge(event: LogEvent): Standing | string {
    let rules = this.#rules.get(event.sandbox);
    if (!rules || performance.now() > rules.until) {
      rules = { policy: this.#policyOf(event.sandbox), until: performance.now() + RULES_MS };
      this.#rules.set(event.sandbox, rules);
    }
    return typeof rules.policy === 'string' ? rules.policy : standingOf(event, rules.policy);
  }

  #policyOf(id: string): EgressPolicy | string {
    try {
      const files = sandboxFiles(this.#caller.paths, id);
      const record = readRecord(files);
      return record ? rulesAt(this.#caller, { ...record, files }).policy : 'Its sandbox has been removed.';
    } catch (error) {
      return `The rules of ${id} cannot be read: ${causeAndFix(error)}`;
    }
  }
}

function precedes(one: Bookmark, other: Bookmark): boolean {
  return (one.segment - other.segment || one.offset - other.offset) < 0;
}
