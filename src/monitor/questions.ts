import { plainText } from '../policy/text.ts';
import type { Launch } from '../sandbox/resolve.ts';
import type { Caller } from '../sandbox/target.ts';
import { Notifier } from '../supervision/approvals/notifier.ts';
import { proxyQuestions } from '../supervision/approvals/waiting.ts';
import type { Reporter } from '../system/reporter.ts';
import { type ClientChannel, reporterOn } from './attachment.ts';

const POLL_MS = 250;

export function asksQuestions({ resolved: { settings } }: Launch): boolean {
  return settings.egress.unknown === 'ask' || settings.autonomy === 'supervised';
}

/** Tells the user of the proxy's questions while any run lasts: once on the desktop, and to each who listens. */
export class QuestionWatch {
  readonly #runs = new Set<Notifier>();
  /** Each with the questions that it has heard of. */
  readonly #listeners = new Map<Reporter, string[]>();
  #timer: NodeJS.Timeout | undefined;
  #told: string[] = [];

  /** Gives what ends the watch for this run. */
  watch(caller: Caller, launch: Launch): () => void {
    if (!asksQuestions(launch)) return () => {};
    const run = new Notifier(caller, launch);
    this.#runs.add(run);
    this.#timer ??= setInterval(() => this.#look(launch), POLL_MS);
    return () => {
      this.#runs.delete(run);
      if (this.#runs.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  /** Tells a client of what waits already, and of what comes, until it hangs up. */
  tell(channel: ClientChannel): void {
    const report = reporterOn(channel);
    this.#listeners.set(report, []);
    void channel.closed.then(() => this.#listeners.delete(report));
  }

  #look({ files }: Launch): void {
    const questions = proxyQuestions(files);
    const ids = questions.map(({ id }) => id);
    const newTo = (told: string[]) => questions.filter(({ id }) => !told.includes(id));
    for (const question of newTo(this.#told)) [...this.#runs].at(-1)?.tell(question);
    this.#told = ids;
    for (const [report, told] of this.#listeners) {
      for (const { id, subject } of newTo(told)) report.warn(`${plainText(subject)} waits for: lea approve ${id}`);
      this.#listeners.set(report, ids);
    }
  }
}
