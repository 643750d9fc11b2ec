import { plainText } from '../policy/text.ts';
import type { Launch } from '../sandbox/resolve.ts';
import type { Caller } from '../sandbox/target.ts';
import { Notifier } from '../supervision/approvals/notifier.ts';
import { proxyQuestions } from '../supervision/approvals/waiting.ts';
import type { Reporter } from '../system/reporter.ts';

const POLL_MS = 250;

export function asksQuestions({ resolved: { settings } }: Launch): boolean {
  return settings.egress.unknown === 'ask' || settings.autonomy === 'supervised';
}

/** Tells the user of the proxy's questions while any run lasts: once on the desktop, and in each command's terminal. */
export class QuestionWatch {
  readonly #runs = new Set<{ notifier: Notifier; report: Reporter | undefined }>();
  #timer: NodeJS.Timeout | undefined;
  #told: string[] = [];

  /** A full-screen program's terminal is left alone. Gives what ends the watch for this run. */
  watch(caller: Caller, launch: Launch, report: Reporter, isCommand: boolean): () => void {
    if (!asksQuestions(launch)) return () => {};
    const run = { notifier: new Notifier(caller, launch), report: isCommand ? report : undefined };
    this.#runs.add(run);
    this.#timer ??= setInterval(() => this.#look(launch), POLL_MS);
    return () => {
      this.#runs.delete(run);
      if (this.#runs.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  #look({ files }: Launch): void {
    const questions = proxyQuestions(files);
    const runs = [...this.#runs];
    for (const question of questions.filter(({ id }) => !this.#told.includes(id))) {
      runs.at(-1)?.notifier.tell(question);
      for (const { report } of runs)
        report?.warn(`${plainText(question.subject)} waits for: lea approve ${question.id}`);
    }
    this.#told = questions.map(({ id }) => id);
  }
}
