import type { Readable } from 'node:stream';
import type { HostEnvironment } from '../../policy/environment.ts';
import { CopyCatcher } from '../../policy/paste/copies.ts';
import type { Program } from '../../sandbox/program.ts';
import { within } from '../../system/waiting.ts';
import type { Attachment, OutputName } from '../attachment.ts';
import type { Screen } from '../screen.ts';
import { Asker } from './asker.ts';
import { Copier } from './copier.ts';
import { type Giver, PasteFilter } from './filter.ts';

/** Whoever started the run may have walked away. */
const LAST_ANSWER_MS = 30_000;
const UNANSWERED = 'lea got no yes for it';

/**
 * Whether a run's copies need no yes. An agent can write to the outputs of the runs beside it, and to the files that a
 * later shell starts from.
 */
export function copiesFreely(program: Program, hasTerminal: boolean, hasAgent: boolean): boolean {
  return !hasAgent && (program.kind === 'command' || !hasTerminal);
}

/** What passes between a run and the clipboards of the people who are attached to it: images in, and copies out. */
export class RunClipboard {
  readonly #giver: Giver | undefined;
  readonly #mustAsk: () => boolean;
  readonly #catchers = { stdout: new CopyCatcher(), stderr: new CopyCatcher() };
  readonly #people = new Map<Attachment, { asker: Asker; copier: Copier }>();
  #loss: string | undefined;

  /** Only an agent has a `giver`. Output passes untouched until `mustAsk`. */
  constructor(giver: Giver | undefined, mustAsk: () => boolean) {
    this.#giver = giver;
    this.#mustAsk = mustAsk;
  }

  /** For the report on the run. */
  get warning(): string | undefined {
    if (!this.#loss) return undefined;
    return `the sandbox's copy did not reach your clipboard, since ${this.#loss}. To copy what a run prints, pipe that into a clipboard command on the host`;
  }

  /** Gives what the run gets of a person's input. `env` leads to their clipboard. */
  join(attachment: Attachment, screen: Screen, env: HostEnvironment): Readable {
    const asker = new Asker((text) => {
      attachment.isShowing = false;
      const { reset, restore } = screen.lend();
      attachment.paint(reset.then((codes) => codes + text));
      return () => {
        if (!this.#people.has(attachment)) return;
        attachment.isShowing = true;
        attachment.paint(restore().then((picture) => `\r\n${picture}`));
      };
    });
    const write = (text: string) => attachment.paint(Promise.resolve(text));
    const isThere = () => this.#people.has(attachment) && (attachment.isShowing || asker.isAsking);
    const copier = new Copier({ asker, isThere, write });
    this.#people.set(attachment, { asker, copier });
    void attachment.channel.closed.then(() => this.#leave(attachment));
    const takesPastes = () => screen.takesPastes && this.#people.has(attachment);
    const filter = new PasteFilter(this.#giver, { env, takesPastes, asker });
    filter.once('unpipe', () => {
      if (filter.writableEnded) return;
      // Its client has left, and what was on its way is for nobody.
      this.#leave(attachment);
      if (asker.isAsking) write('\r\n');
      filter.unpipe().destroy();
    });
    return attachment.stdin.pipe(filter);
  }

  /** Gives what terminals may see of an output, and the step that offers its copy, once they have been sent the rest. */
  pass(name: OutputName, output: Buffer): { bytes: Buffer; offer(attached: Iterable<Attachment>): void } | undefined {
    if (!this.#mustAsk()) return undefined;
    const { bytes, copy } = this.#catchers[name].pass(output);
    const offer = (attached: Iterable<Attachment>) => {
      if (!copy) return;
      for (const attachment of attached) {
        const person = this.#people.get(attachment);
        if (copy === 'too long') this.#loss = 'it was over 6 MiB';
        else if (person) person.copier.offer(copy);
        else this.#loss = UNANSWERED;
      }
    };
    return { bytes, offer };
  }

  /** Settles once the copies so far have their answers, so that a run which copies and exits has not copied in vain. */
  async answered(): Promise<void> {
    await within(LAST_ANSWER_MS, Promise.all([...this.#people.values()].map(({ copier }) => copier.settled())));
  }

  /** Takes the open questions away, so that the run's last screen shows. */
  close(): void {
    for (const [attachment, { asker }] of this.#people) {
      asker.close();
      this.#leave(attachment);
    }
  }

  #leave(attachment: Attachment): void {
    if (this.#people.get(attachment)?.copier.hasUnanswered) this.#loss = UNANSWERED;
    this.#people.delete(attachment);
  }
}
