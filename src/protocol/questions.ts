import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod';
import { readReplaceable, writeStored } from '../system/files.ts';

export const PATIENCE_SECONDS = 60;
const MOST_WAITING = 32;
const POLL_MS = 100;

const questionSchema = z.object({
  id: z.string().regex(/^[0-9a-f]{8}$/),
  kind: z.enum(['host', 'request', 'command']),
  /** The host, the rule that a request lacks, or the whole command line, as the sandbox gave it. */
  subject: z.string(),
  /** What a lasting approval would save: an entry of `egress.allow` or `egress.rules`, or entries of `commands.approved`. */
  entries: z.array(z.string()),
  /** Given by a monitor, whose sandbox may have no record yet. */
  launch: z.object({ workspace: z.string(), config: z.string().optional() }).optional(),
  asked: z.string(),
  expires: z.string(),
  /** How many have asked this while it waited. */
  count: z.number(),
});
export const questionsSchema = z.object({ version: z.literal(1), questions: z.array(questionSchema) });
const answerSchema = z.object({ version: z.literal(1), approved: z.boolean() });

/** Something that waits for the user. */
export type Question = z.infer<typeof questionSchema>;
export type Inquiry = Pick<Question, 'kind' | 'subject' | 'entries' | 'launch'>;
export type Outcome = 'approved' | 'rejected' | 'unanswered';
export type Answer = z.infer<typeof answerSchema>;

/** Only the host writes there, so nothing in a sandbox can answer. */
export function answerPath(control: string, id: string): string {
  return join(control, `answer-${id}.json`);
}

export interface Asker {
  /** The question has been put, or joined. */
  onAsked?(question: Question): void;
  /** The asker has left. */
  isGone?(): boolean;
  /** The user has allowed it in another way. */
  isMoot?(): boolean;
}

interface Waiting {
  question: Question;
  deadline: number;
  askers: Map<Asker, (outcome: Outcome) => void>;
}

/** Keeps the list of what waits in a file, and looks for the host's answers. Proxies and monitors each have one. */
export class Questions {
  readonly #file: string;
  readonly #control: string;
  readonly #patienceMs: number;
  readonly #waiting = new Map<string, Waiting>();
  #timer: NodeJS.Timeout | undefined;
  #isStale = false;

  constructor(file: string, control: string, patienceMs = PATIENCE_SECONDS * 1000) {
    this.#file = file;
    this.#control = control;
    this.#patienceMs = patienceMs;
  }

  /** Repeats share one question and its deadline. One that cannot be put counts as unanswered. */
  ask(inquiry: Inquiry, asker: Asker = {}): Promise<Outcome> {
    const key = JSON.stringify([inquiry.kind, inquiry.subject]);
    const earlier = this.#waiting.get(key);
    if (!earlier && this.#waiting.size >= MOST_WAITING) return Promise.resolve('unanswered');
    const waiting = earlier ?? this.#open(inquiry);
    this.#waiting.set(key, waiting);
    waiting.question.count++;
    this.#isStale = true;
    if (!earlier) this.#publish();
    this.#timer ??= setInterval(() => this.#look(), POLL_MS);
    asker.onAsked?.(waiting.question);
    return new Promise((settle) => waiting.askers.set(asker, settle));
  }

  #open(inquiry: Inquiry): Waiting {
    const now = Date.now();
    const times = { asked: new Date(now).toISOString(), expires: new Date(now + this.#patienceMs).toISOString() };
    const question = { id: randomBytes(4).toString('hex'), ...inquiry, ...times, count: 0 };
    return { question, deadline: performance.now() + this.#patienceMs, askers: new Map() };
  }

  #look(): void {
    for (const [key, waiting] of this.#waiting) {
      const outcome = this.#outcomeOf(waiting);
      for (const [asker, settle] of waiting.askers) {
        const own = outcome ?? (asker.isMoot?.() ? 'approved' : asker.isGone?.() && 'unanswered');
        if (!own) continue;
        waiting.askers.delete(asker);
        settle(own);
      }
      if (waiting.askers.size === 0) this.#isStale = this.#waiting.delete(key);
    }
    if (this.#isStale) this.#publish();
    if (this.#waiting.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #outcomeOf({ question, deadline }: Waiting): Outcome | undefined {
    try {
      const answer = readReplaceable(answerPath(this.#control, question.id), answerSchema);
      if (answer) return answer.approved ? 'approved' : 'rejected';
    } catch {
      // An answer that cannot be read is none.
    }
    return performance.now() < deadline ? undefined : 'unanswered';
  }

  #publish(): void {
    const file: z.infer<typeof questionsSchema> = {
      version: 1,
      questions: [...this.#waiting.values()].map(({ question }) => question),
    };
    try {
      writeStored(this.#file, file);
      this.#isStale = false;
    } catch {
      // With a full disk the user cannot see the question, and it runs out.
    }
  }
}
