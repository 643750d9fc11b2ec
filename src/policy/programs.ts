import { basename } from 'node:path';
import { type HostEnvironment, namesHostPath } from './environment.ts';
import { holdsSecret } from './git-settings.ts';

/* The user's editor and pager. Only the sandbox knows which programs it has, so the host gives it a list to try. */

/** Each needs a window, or a server on the host. */
const GRAPHICAL = new Set(
  `atom bbedit clion code code-insiders codium cursor emacsclient evim gedit geany gnome-text-editor goland gview gvim
   idea kate kwrite lapce mate mousepad mvim neovide notepad notepad++ nova nvr open phpstorm pluma pycharm rider rmate
   rubymine subl sublime_text webstorm windsurf xdg-open xed zed zeditor`.split(/\s+/),
);
const NEEDS_WINDOW = /\s(--wait|--remote\S*|--servername)\b/;
const VI_FAMILY = /^n?(vi|vim)(\.\w+)?$/;

const EDITORS = ['GIT_EDITOR', 'VISUAL', 'EDITOR'];
const PAGERS = ['GIT_PAGER', 'MANPAGER', 'PAGER'];
/** The system's own choice comes first. */
const USUAL_EDITORS = ['editor', 'nano', 'vi'];

/** The command lines to try inside in place of the host's, best first. The first word of each is a bare name. */
export function standInsFor(command: string): string[] {
  const [, path, options = ''] = /^([^\s"'\\]+)([ \t][^\n\0]*)?$/.exec(command.trim()) ?? [];
  const name = basename(path ?? '');
  if (!/^(:|\w[\w.+-]*)$/.test(name) || name.endsWith('.exe')) return [];
  if (GRAPHICAL.has(name) || NEEDS_WINDOW.test(options)) return [];
  const own = namesHostPath(options) || holdsSecret(options) ? name : `${name}${options}`;
  return VI_FAMILY.test(name) ? [own, ...['vim', 'vi'].filter((other) => other !== name)] : [own];
}

/** Lines of `NAME=command`. For each name, the guest's `enter.sh` takes the first whose program it has. */
export function programChoices(host: HostEnvironment): string[] {
  const chosen = [...EDITORS, ...PAGERS].flatMap((name) => {
    // An empty pager turns paging off.
    const command = host[name] === '' && PAGERS.includes(name) ? 'cat' : host[name];
    return standInsFor(command ?? '').map((line) => `${name}=${line}`);
  });
  return [...chosen, ...USUAL_EDITORS.map((name) => `EDITOR=${name}`)];
}

/** For `core.editor`, which git gives to a shell. A variable would not do: it would beat `git -c core.editor=true`. */
export function gitEditor(command: string): string | undefined {
  const tries = standInsFor(command).map(
    (line) => `command -v ${line.split(/\s/)[0]} >/dev/null && { ${line} "$@"; exit; }`,
  );
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the shell expands it.
  return tries.length > 0 ? [...tries, '${VISUAL:-$EDITOR}'].join('; ') : undefined;
}
