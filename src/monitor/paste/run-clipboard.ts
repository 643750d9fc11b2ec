import type { Readable } from 'node:stream';
import type { HostEnvironment } from '../../policy/environment.ts';
import { CopyCatcher } from '../../policy/paste/copies.ts';
import type { Attachment, OutputName } from '../attachment.ts';
import type { Screen } from '../screen.ts';
import { Asker } from './asker.ts';
import { Copier } from './copier.ts';
import { PasteFilter } from './filter.ts';
import type { ImageGiver } from './giver.ts';

/** What passes between an agent and the clipboards of the people who are attached to it: images in, and copies out. */
export class RunClipboard {
  readonly #giver: Pick<ImageGiver, 'give'>;
  readonly #catchers = { stdout: new CopyCatcher(), stderr: new CopyCatcher() };
  readonly #people = new Map<Attachment, { asker: Asker; copier: Copier }>();
  #hasLostCopy = false;
  #isClosed = false;

  constructor(giver: Pick<ImageGiver, 'give'>) {
    this.#giver = giver;
  }

  /** For the report on the run. */
  get warning(): string | undefined {
    if (!this.#hasLostCopy) return undefined;
    return "the agent's copy did not reach your clipboard, since you had no chance to agree. To copy what it prints, pipe that into a clipboard command on the host";
  }

  /** Gives what the agent gets of a person's input. `env` leads to their clipboard. */
  join(attachment: Attachment, screen: Screen, env: HostEnvironment): Readable {
    const asker = new Asker((text) => {
      attachment.isShowing = false;
      attachment.paint(screen.leave().then((reset) => reset + text));
      return () => {
        if (!this.#people.has(attachment)) return;
        attachment.isShowing = true;
        attachment.paint(screen.repaint().then((picture) => `\r\n${picture}`));
      };
    });
    const write = (text: string) => attachment.paint(Promise.resolve(text));
    const isThere = () => this.#people.has(attachment) && (attachment.isShowing || asker.isAsking);
    const copier = new Copier({ asker, isThere, write });
    this.#people.set(attachment, { asker, copier });
    void attachment.channel.closed.then(() => this.#leave(attachment));
    const takesPastes = () => screen.takesPastes && !this.#isClosed;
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
  pass(name: OutputName, output: Buffer): { bytes: Buffer; offer(attached: Iterable<Attachment>): void } {
    const { bytes, copy } = this.#catchers[name].pass(output);
    const offer = (attached: Iterable<Attachment>) => {
      if (!copy) return;
      for (const attachment of attached) {
        const person = this.#people.get(attachment);
        if (person) person.copier.offer(copy);
        else this.#hasLostCopy = true;
      }
    };
    return { bytes, offer };
  }

  /** Takes the open questions away, so that the agent's last screen shows. */
  close(): void {
    this.#isClosed = true;
    for (const [attachment, { asker }] of this.#people) {
      asker.close();
      this.#leave(attachment);
    }
  }

  #leave(attachment: Attachment): void {
    const { copier } = this.#people.get(attachment) ?? {};
    if (copier?.isWaiting || copier?.hasLost) this.#hasLostCopy = true;
    this.#people.delete(attachment);
  }
}
