import { plainText } from '../../policy/text.ts';
import { WISHES } from '../../policy/verdict.ts';
import type { Question } from '../../protocol/questions.ts';
import { knownSandboxes, writableBy } from '../../sandbox/record.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { writableBeside } from '../../sandbox/view.ts';
import { spawnApart } from '../../system/descriptors.ts';
import { findProgram } from '../../system/programs.ts';

const DESKTOP = ['DBUS_SESSION_BUS_ADDRESS', 'DISPLAY', 'WAYLAND_DISPLAY', 'XDG_RUNTIME_DIR'];
const APPLESCRIPT = ['on run argv', 'display notification (item 2 of argv) with title (item 1 of argv)', 'end run'];
const LONGEST = 200;
/** A sandbox chooses how often it asks. */
const PAUSE_MS = 2_000;

/** Shows questions on the desktop, where there is one. */
export class Notifier {
  readonly #caller: Caller;
  readonly #launch: Launch;
  #quietUntil = 0;

  constructor(caller: Caller, launch: Launch) {
    this.#caller = caller;
    this.#launch = launch;
  }

  tell({ id, kind, subject }: Question): void {
    if (performance.now() < this.#quietUntil) return;
    this.#quietUntil = performance.now() + PAUSE_MS;
    const { env, paths } = this.#caller;
    const { files, place, view } = this.#launch;
    const title = `lea: ${files.id} wants to ${WISHES[kind]}`;
    const text = plainText(subject.length > LONGEST ? `${subject.slice(0, LONGEST)} (and more)` : subject);
    const body = `lea approve ${id}\n${text}`;
    const [name, ...args] =
      process.platform === 'darwin'
        ? ['osascript', ...APPLESCRIPT.flatMap((line) => ['-e', line]), title, body]
        : ['notify-send', '--app-name=lea', '--', title, withoutMarkup(body)];
    const hostile = [paths.state, ...knownSandboxes(paths).flatMap(({ record }) => writableBy(record))];
    const program = findProgram(name ?? '', env.PATH ?? '', [...hostile, place.workspace, ...writableBeside(view)]);
    if (!program) return;
    const desktop = Object.fromEntries(DESKTOP.map((variable) => [variable, env[variable]]));
    spawnApart(program, args, ['ignore', 'ignore', 'ignore'], { env: desktop })
      .on('error', () => {})
      .unref();
  }
}

/** Notification servers read a body as markup, and notify-send reads its backslashes. */
function withoutMarkup(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll('\\', '\\\\');
}
