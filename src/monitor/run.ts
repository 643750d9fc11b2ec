import type { Readable } from 'node:stream';
import type { HostEnvironment } from '../policy/environment.ts';
import type { ToMonitor } from '../protocol/client.ts';
import type { RunSpec, TerminalSize } from '../protocol/guest.ts';
import type { OutputLog } from '../protocol/output-log.ts';
import { KILLED } from '../protocol/run-status.ts';
import type { Reporter } from '../system/reporter.ts';
import { within } from '../system/waiting.ts';
import { type Attachment, type ClientChannel, type OutputName, reporterOn } from './attachment.ts';
import type { Guest, GuestRun } from './guest.ts';
import type { RunClipboard } from './paste/run-clipboard.ts';
import { PromptWatch } from './prompt-watch.ts';
import type { Screen } from './screen.ts';
import { Watchers } from './watchers.ts';

/** How long a guest has to end a run, before the host ends the guest. */
const KILL_MS = 5_000;
const GRACE_MS = 2_000;
/** A sandbox chooses how much there is to say. */
const MOST_UNTOLD = 100;
const GLANCE_MS = 500;

export interface RunOptions {
  guest: Guest;
  spec: RunSpec;
  /** Given if it has a terminal. */
  Screen: typeof Screen | undefined;
  /** Its launcher, unless it starts detached. */
  owner: Attachment | undefined;
  /** If its owner goes, it goes on detached, so its output is logged from the start. */
  survives: boolean;
  /** Whether it was given something to do as it started. */
  hasWork: boolean;
  /** How much of its output came before this monitor did. */
  oldBytes?: number;
  clipboard: RunClipboard;
  /** Its owner's variables, if a person is there. */
  env: HostEnvironment | undefined;
  /** The outputs that lead to a terminal, or may come to. */
  screens: OutputName[];
  /** Sees those before any client does. */
  onScreenOutput(bytes: Buffer): void;
  /** Records it as a detached run. */
  keep(): void;
  openLog(): OutputLog;
  /** Told again and again whether it sits at its prompt. `isNews` once for a wait that the user should hear of. */
  onGlance(seen: { isWaiting: boolean; isNews: boolean }): void;
}

/** How a run ended. `isLost` if its guest went first, and `isOrphan` if its launcher did. */
export interface Exit {
  code: number;
  isLost: boolean;
  fault: Guest['fault'];
  /** What the backend knows of a loss. */
  cause: string | undefined;
  isOrphan: boolean;
  /** Nobody was attached, and nobody had asked for it to end. */
  isNews: boolean;
}

/** One agent or command in a sandbox, and the clients that are attached to it. */
export class Run {
  readonly id: string;
  /** False if the guest went first. */
  readonly started: Promise<boolean>;
  /** Settles when the command has exited, its output has been passed on and its copies have their answers. */
  readonly exit: Promise<Exit>;
  /** To those who are attached. With nobody there, it goes into `untold`. */
  readonly report: Reporter;
  readonly untold: string[] = [];
  hasExited = false;
  readonly #watchers: Watchers | undefined;
  readonly #guest: Guest;
  readonly #command: GuestRun;
  readonly #screen: Screen | undefined;
  readonly #options: RunOptions;
  readonly #prompt: PromptWatch;
  readonly #attachments = new Set<Attachment>();
  #log: OutputLog | undefined;
  #endings: Promise<void>[] = [];
  #isDetached = false;
  #isOrphan = false;
  #isUnwanted = false;
  #isKilled = false;
  #isSuspended = false;
  #oldBytes: number;
  /** Each ends a wait for a slow client. */
  readonly #waits = new Set<() => void>();

  constructor(options: RunOptions) {
    const { guest, spec, Screen, owner } = options;
    this.id = spec.id;
    this.#guest = guest;
    this.#options = options;
    this.#oldBytes = options.oldBytes ?? 0;
    this.#prompt = new PromptWatch(options.hasWork);
    if (!owner) this.#keep();
    else if (options.survives) this.#log = options.openLog();
    this.#command = guest.start(spec, () => void this.#suspend());
    this.started = this.#command.started;
    // A program may wait for its terminal's answer, and a detached one has only this.
    const answer = (bytes: Buffer) => {
      const { stdin } = this.#command;
      // It has long stopped waiting for the answer to an old question.
      if (this.#oldBytes > 0) return;
      if (this.#attachments.size === 0 && stdin.writable && !stdin.writableNeedDrain) stdin.write(bytes);
    };
    this.#screen = spec.terminal && Screen && new Screen(spec.terminal, answer);
    this.#watchers =
      this.#screen &&
      new Watchers(this.#screen, {
        stdin: this.#command.stdin,
        onInput: (bytes) => this.#prompt.noteInput(bytes, performance.now()),
        resize: (size) => this.#setSize(size ?? this.#sizeOfTheRest()),
      });
    const tell = (level: keyof Reporter) => (text: string) => {
      const listeners = [...this.#attachments].filter(({ channel, isRead }) => channel.isOpen && isRead);
      for (const { channel } of listeners) reporterOn(channel)[level](text);
      if (listeners.length === 0 && this.untold.length < MOST_UNTOLD) this.untold.push(text);
    };
    this.report = { note: tell('note'), warn: tell('warn') };
    if (owner) owner.size = spec.terminal;
    if (owner) this.#connect(owner, options.env);
    else if (!this.#screen) this.#command.stdin.end();
    this.exit = this.#follow();
  }

  /** Whether output that came before this monitor is still on its way. */
  get isBehind(): boolean {
    return this.#oldBytes > 0 && !this.hasExited;
  }

  get hasTerminal(): boolean {
    return this.#screen !== undefined;
  }

  /** Shows a terminal's screen as it is, at the new size, and all output from then on. */
  attach(attachment: Attachment, size: TerminalSize | undefined, env?: HostEnvironment): void {
    if (size) this.#resize(attachment, size);
    if (this.#screen) attachment.paint(this.#screen.repaint());
    this.#connect(attachment, env);
    if (this.#isSuspended) this.#resume();
  }

  /** Shows its terminal to one who is not attached. */
  watch(channel: ClientChannel): void {
    if (this.#watchers) this.#watchers.add(channel);
    else channel.close();
  }

  /** Asks it to end, and then makes it. */
  async terminate(): Promise<void> {
    this.#signal('SIGTERM');
    this.#signal('SIGCONT');
    await within(GRACE_MS, this.exit);
    this.#signal('SIGKILL');
  }

  /** Tells those who are attached of the exit. They can still be reported to. */
  async announce(code: number): Promise<void> {
    void this.#watchers?.end(code);
    const reset = this.#screen?.leave();
    const endings = [...this.#attachments].map((attachment) => {
      if (reset && attachment.isShowing) attachment.paint(reset);
      return attachment.end({ type: 'exited', code });
    });
    // One that is slow to read must not hold up the rest.
    await within(GRACE_MS, Promise.all(endings));
    this.#endings = endings;
    const warning = this.#options.clipboard.warning;
    if (warning) this.report.warn(warning);
  }

  async close(): Promise<void> {
    this.#log?.close();
    await Promise.all(this.#endings);
    this.#screen?.dispose();
    for (const { channel } of this.#attachments) channel.close();
  }

  async #follow(): Promise<Exit> {
    const { stdin, stdout, stderr, exit } = this.#command;
    void exit.then((code) => code ?? this.#stopWaiting());
    const glances = this.#screen && setInterval(() => this.#glance(), GLANCE_MS);
    const [code] = await Promise.all([exit, this.#pump('stdout', stdout), this.#pump('stderr', stderr)]);
    clearInterval(glances);
    stdin.destroy();
    this.hasExited = true;
    const [isLost, { fault }] = [code === undefined, this.#guest];
    const isAskedFor = this.#isUnwanted || (isLost && !fault);
    const isNews = this.#isDetached && this.#attachments.size === 0 && !isAskedFor;
    const ended = {
      code: code ?? KILLED,
      isLost,
      fault,
      cause: this.#guest.process.loss?.(),
      isOrphan: this.#isOrphan,
      isNews,
    };
    const { clipboard } = this.#options;
    if (!this.#isUnwanted) await Promise.race([clipboard.answered(), this.#guest.closed]);
    clipboard.close();
    return ended;
  }

  #glance(): void {
    const isAttached = this.#attachments.size > 0 || !this.#isDetached || this.#watchers?.size !== undefined;
    const isNews = this.#prompt.look({ now: performance.now(), prompt: this.#screen?.prompt, isAttached });
    this.#options.onGlance({ isWaiting: this.#prompt.isWaiting, isNews });
  }

  /** Makes it a detached run. A log that only begins now begins with `seen`. */
  #keep(seen = ''): void {
    this.#options.keep();
    this.#isDetached = true;
    if (this.#log) return;
    this.#log = this.#options.openLog();
    this.#log.append('stdout', Buffer.from(seen));
  }

  /** No faster than the slowest client takes it. When the launcher's reader has gone, the command's writes fail. */
  async #pump(name: OutputName, source: Readable): Promise<void> {
    const { screens, clipboard, onScreenOutput } = this.#options;
    const isOnScreen = screens.includes(name);
    for await (const output of source) {
      if (isOnScreen) onScreenOutput(output);
      const caught = isOnScreen ? clipboard.pass(name, output) : undefined;
      const bytes = caught?.bytes ?? output;
      const shown = [...this.#attachments].filter(({ isShowing }) => isShowing);
      if (!this.#screen && shown.some((one) => one.isOwner && one.channel.isOpen && one.hasLost(name))) return;
      const taken = Promise.all([...shown.map((one) => one.write(name, bytes)), this.#screen?.write(bytes)]);
      this.#log?.append(name, output);
      caught?.offer(this.#attachments);
      if (this.#isKilled) continue;
      let wake = () => {};
      await new Promise<unknown>((resolve) => {
        wake = () => resolve(undefined);
        this.#waits.add(wake);
        void taken.then(resolve);
      });
      this.#waits.delete(wake);
      this.#oldBytes -= output.length;
    }
  }

  #stopWaiting(): void {
    this.#isKilled = true;
    for (const wake of this.#waits) wake();
  }

  #connect(attachment: Attachment, env: HostEnvironment | undefined): void {
    const { channel, stdin, isOwner } = attachment;
    this.#attachments.add(attachment);
    channel.onMessage = (message) => this.#hear(attachment, message);
    channel.send({ type: 'started', run: this.id, hasTerminal: this.hasTerminal });
    const input = this.#screen && env ? this.#options.clipboard.join(attachment, this.#screen, env) : stdin;
    if (isOwner || this.#screen) input.pipe(this.#command.stdin, { end: !this.#screen });
    if (this.#screen) stdin.on('data', (bytes: Buffer) => this.#prompt.noteInput(bytes, performance.now()));
    void channel.closed.then(() => {
      if (!this.#attachments.delete(attachment)) return;
      if (isOwner && this.#outliveOwner()) return;
      stdin.unpipe();
      if (!isOwner) return this.#goOnWithTheRest();
      this.#isOrphan = true;
      this.#signal('SIGKILL');
    });
  }

  /** Tells whether it goes on. It still reads what its owner had sent, and without a terminal, then the end of that. */
  #outliveOwner(): boolean {
    if (!this.#options.survives || this.#isUnwanted || this.hasExited) return false;
    try {
      this.#keep();
    } catch {
      return false;
    }
    this.#goOnWithTheRest();
    // Without a terminal, only its owner knew that Ctrl-Z had stopped it.
    if (!this.#screen) this.#resume();
    return true;
  }

  #hear(attachment: Attachment, message: ToMonitor): void {
    if (message.type === 'signal' && message.signal === 'SIGHUP') attachment.isRead = false;
    if (message.type === 'signal') this.#signal(message.signal);
    else if (message.type === 'resize') this.#resize(attachment, message.size);
    else if (message.type === 'detach') void this.#detach(attachment);
    else if (message.type === 'resume') {
      attachment.isShowing = true;
      if (this.#screen) attachment.paint(this.#screen.repaint());
      this.#resume();
    }
  }

  #resume(): void {
    this.#isSuspended = false;
    this.#signal('SIGCONT');
  }

  /** A client that has left takes its size with it, and cannot resume what it suspended. */
  #goOnWithTheRest(): void {
    this.#setSize(this.#sizeOfTheRest());
    if (this.#isSuspended && this.#attachments.size === 0) this.#resume();
  }

  #sizeOfTheRest(): TerminalSize | undefined {
    return this.#watchers?.size ?? [...this.#attachments].findLast(({ size }) => size)?.size;
  }

  #signal(signal: NodeJS.Signals): void {
    // Only a question about its last copy is left to interrupt.
    if (this.hasExited) this.#options.clipboard.close();
    this.#guest.send({ type: 'signal', run: this.id, signal });
    this.#isUnwanted ||= signal === 'SIGTERM' || signal === 'SIGKILL';
    if (signal !== 'SIGKILL' || this.#isKilled) return;
    this.#stopWaiting();
    // The sandbox can keep its guest from obeying.
    void within(KILL_MS, this.exit).then(async (exit) => {
      if (!exit) await this.#guest.endAsHung();
    });
  }

  #resize(attachment: Attachment, size: TerminalSize): void {
    attachment.size = size;
    this.#setSize(size);
  }

  #setSize(size: TerminalSize | undefined): void {
    if (!this.#screen || !size) return;
    this.#screen.resize(size);
    this.#guest.send({ type: 'resize', run: this.id, size });
  }

  async #detach(attachment: Attachment): Promise<void> {
    if (attachment.isOwner && this.#screen) {
      const seen = await this.#screen.repaint();
      if (this.hasExited) return;
      try {
        this.#keep(seen);
      } catch {
        return this.report.warn('the run cannot be detached, since its output cannot be stored');
      }
    } else if (attachment.isOwner) return;
    if (!this.#attachments.delete(attachment)) return;
    attachment.stdin.unpipe();
    if (this.#screen && attachment.isShowing) attachment.paint(this.#screen.leave());
    this.#goOnWithTheRest();
    await attachment.end({ type: 'detached' });
    attachment.channel.close();
  }

  /** Ctrl-Z stops the clients too, which gives the host's prompt. With no terminal attached, nothing would resume it. */
  async #suspend(): Promise<void> {
    if (!this.#screen) return;
    const reset = await this.#screen.leave();
    this.#isSuspended = true;
    if (this.#attachments.size === 0) this.#resume();
    for (const attachment of [...this.#attachments].filter(({ isShowing }) => isShowing)) {
      attachment.isShowing = false;
      attachment.channel.send({ type: 'suspended', reset });
    }
  }
}
