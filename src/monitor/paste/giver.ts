import { createHash, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { LeaError, messageOf } from '../../errors.ts';
import type { HostEnvironment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import { couldBePasteOf } from '../../policy/paste/bait.ts';
import { asImage, type Image, MOST_DROPPED, MOST_IMAGE_BYTES } from '../../policy/paste/images.ts';
import type { Gesture } from '../../policy/paste/input.ts';
import type { EventResult } from '../../protocol/event-words.ts';
import { everWritable } from '../../sandbox/record.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { audit } from '../../supervision/audit/record.ts';
import type { Guest } from '../guest.ts';
import { hasBait } from './bait.ts';
import { HostClipboard } from './clipboard.ts';
import { isInView, readDropped } from './dropped.ts';

const CLIPBOARD = 'the image on the clipboard';
const MOST_NAMED = 10;

/** The person at one terminal. */
export interface Paster {
  env: HostEnvironment;
  /** Shows the lines in the run's place, and tells whether the answer was yes. */
  ask(lines: string[]): Promise<boolean>;
}

interface Found {
  /** Its path, or the clipboard. */
  name: string;
  image: Image;
}

/** Gives one run the images that its user pastes or drops. */
export class ImageGiver {
  readonly #caller: Caller;
  readonly #launch: Launch;
  readonly #guest: Guest;
  readonly #run: string;
  readonly #given: string[] = [];
  #hasToldLack = false;

  constructor(caller: Caller, launch: Launch, guest: Guest, run: string) {
    this.#caller = caller;
    this.#launch = launch;
    this.#guest = guest;
    this.#run = run;
  }

  /** For the report on the run. */
  get summary(): string | undefined {
    const more = this.#given.length > MOST_NAMED ? `, and ${this.#given.length - MOST_NAMED} more` : '';
    const names = this.#given.slice(0, MOST_NAMED).join(', ');
    return names ? `you gave the sandbox ${names}${more}. To list them: lea audit --type paste` : undefined;
  }

  /** The paths inside of what was given. None if the input is to be passed on as it came. */
  async give(gesture: Gesture, paster: Paster): Promise<string[]> {
    const clipboard = new HostClipboard(paster.env, everWritable(this.#caller.paths, this.#launch));
    const found = await (gesture.type === 'key'
      ? this.#fromClipboard(clipboard, paster)
      : this.#fromFiles(gesture, clipboard, paster));
    const paths: string[] = [];
    for (const one of found) paths.push(await this.#store(one, gesture.type));
    return paths;
  }

  async #fromClipboard(clipboard: HostClipboard, paster: Paster): Promise<Found[]> {
    const { lack } = clipboard;
    // Once, since the key has other uses, as in the editor that an agent opens.
    if (lack && !this.#hasToldLack) {
      this.#hasToldLack = true;
      throw lack;
    }
    const type = await clipboard.imageType();
    if (!type || !(await this.#isMeant({ type: 'key' }, [CLIPBOARD], clipboard, paster))) return [];
    return [await this.#take(CLIPBOARD, 'key', () => clipboard.image(type))];
  }

  async #fromFiles(
    drop: Extract<Gesture, { type: 'drop' }>,
    clipboard: HostClipboard,
    paster: Paster,
  ): Promise<Found[]> {
    const { paths } = drop;
    // What the host lacks may be a path of the sandbox's own, or of a web site.
    if (paths.every((path) => isInView(this.#launch, path)) || !paths.every((path) => existsSync(path))) return [];
    if (paths.length > MOST_DROPPED)
      throw new LeaError(`That is ${paths.length} images.`, `Drop at most ${MOST_DROPPED} at a time.`);
    if (!(await this.#isMeant(drop, paths, clipboard, paster))) return [];
    const found: Found[] = [];
    for (const path of paths)
      found.push(await this.#take(path, 'drop', () => readDropped(this.#caller, this.#launch, path)));
    return found;
  }

  /** Pasted text looks just like a key or a drop, so where it could be that, and a sandbox's, the user is asked. */
  async #isMeant(gesture: Gesture, names: string[], clipboard: HostClipboard, paster: Paster): Promise<boolean> {
    const selections = await clipboard.selections({ hasImage: gesture.type === 'key' });
    const isPasted = selections.some((text) => couldBePasteOf(text, gesture));
    if (!isPasted && !hasBait(this.#caller.paths, gesture.type)) return true;
    const doubt = isPasted
      ? 'This came from copied text, which a sandbox can write.'
      : 'A sandbox has lately copied text that could pass for this.';
    const isMeant = await paster.ask([doubt, ...names.map((name) => `  ${name}`), 'Give it to the sandbox? [y/N]']);
    if (!isMeant) for (const name of names) await this.#record(name, 'refused', gesture.type, 'not confirmed');
    return isMeant;
  }

  async #take(name: string, rule: string, read: () => Buffer | Promise<Buffer>): Promise<Found> {
    try {
      return { name, image: requireImage(name, await read()) };
    } catch (error) {
      await this.#record(name, 'refused', rule, messageOf(error));
      throw error;
    }
  }

  async #store({ name, image: { bytes, extension } }: Found, rule: string): Promise<string> {
    const path = `${INSIDE.tmp}/pasted-${randomBytes(4).toString('hex')}.${extension}`;
    const sum = createHash('sha256').update(bytes).digest('hex');
    await this.#record(name, 'given', rule, `${bytes.length} bytes, sha256 ${sum}, as ${path}`);
    if (!this.#given.includes(name)) this.#given.push(name);
    if (await this.#guest.store(path, bytes)) return path;
    throw new LeaError(`The sandbox did not store ${path}.`, `Make room in its ${INSIDE.tmp}, and paste again.`);
  }

  #record(name: string, result: EventResult, rule: string, reason: string): Promise<void> {
    const [sandbox, action] = [this.#launch.files.id, name === CLIPBOARD ? 'clipboard' : name];
    return audit(this.#caller.paths, {
      sandbox,
      run: this.#run,
      type: 'paste',
      actor: 'user',
      action,
      result,
      rule,
      reason,
    });
  }
}

function requireImage(name: string, bytes: Buffer): Image {
  const subject = name.replace(/^the/, 'The');
  if (bytes.length > MOST_IMAGE_BYTES)
    throw new LeaError(`${subject} is larger than ${MOST_IMAGE_BYTES >> 20} MiB.`, 'Scale it down or crop it.');
  const image = asImage(bytes);
  if (!image) throw new LeaError(`${subject} is no PNG, JPEG, WebP or GIF.`, 'Save it as one of those.');
  return image;
}
