import { plainText } from '../policy/text.ts';
import { knownSandboxes, writableBy } from '../sandbox/record.ts';
import type { Launch } from '../sandbox/resolve.ts';
import type { Caller } from '../sandbox/target.ts';
import { writableBeside } from '../sandbox/view.ts';
import { spawnApart } from '../system/descriptors.ts';
import { findProgram } from '../system/programs.ts';

const DESKTOP = ['DBUS_SESSION_BUS_ADDRESS', 'DISPLAY', 'WAYLAND_DISPLAY', 'XDG_RUNTIME_DIR'];
const APPLESCRIPT = ['on run argv', 'display notification (item 2 of argv) with title (item 1 of argv)', 'end run'];
const LONGEST = 200;

/** Any of it may come from a sandbox, and is shown as text. */
export interface Notification {
  title: string;
  lines: string[];
}

/** Shows it on the desktop of whoever launched. Tells whether there is one that took it, and never rejects. */
export function notify(caller: Caller, launch: Launch, { title, lines }: Notification): Promise<boolean> {
  const [heading, body] = [`lea: ${shortText(title)}`, lines.map(shortText).join('\n')];
  const [name = '', ...args] =
    process.platform === 'darwin'
      ? ['osascript', ...APPLESCRIPT.flatMap((line) => ['-e', line]), heading, body]
      : ['notify-send', '--app-name=lea', '--', heading, withoutMarkup(body)];
  return new Promise<boolean>((resolve) => {
    const program = findOwnProgram(name, caller, launch);
    if (!program) return resolve(false);
    const desktop = Object.fromEntries(DESKTOP.map((variable) => [variable, caller.env[variable]]));
    spawnApart(program, args, ['ignore', 'ignore', 'ignore'], { env: desktop })
      .on('error', () => resolve(false))
      .on('exit', (code) => resolve(code === 0))
      .unref();
  }).catch(() => false);
}

/** Never one that a sandbox could have written. */
function findOwnProgram(name: string, { env, paths }: Caller, { place, view }: Launch): string | undefined {
  const hostile = [paths.state, ...knownSandboxes(paths).flatMap(({ record }) => writableBy(record))];
  return findProgram(name, env.PATH ?? '', [...hostile, place.workspace, ...writableBeside(view)]);
}

function shortText(text: string): string {
  return plainText(text.length > LONGEST ? `${text.slice(0, LONGEST)} (and more)` : text);
}

/** Notification servers read a body as markup, and notify-send reads its backslashes. */
function withoutMarkup(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll('\\', '\\\\');
}
