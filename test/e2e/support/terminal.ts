import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { exec } from './testbed.ts';
import type { World } from './world.ts';

/** Runs lea in a real terminal, 100 columns by 30 rows. When it ends, the screen shows `exit CODE`. */
export function openTerminal(world: World, args: string[], env = {}) {
  return open(world, [world.program, ...args], env);
}

/** An interactive bash on the host, with lea on its PATH. Its prompt is `host>`. */
export async function openHostShell(world: World) {
  const bin = world.mkdir(join(world.root, 'host-bin'));
  if (!existsSync(join(bin, 'lea'))) symlinkSync(world.program, join(bin, 'lea'));
  const terminal = await open(world, ['bash', '--norc'], { PS1: 'host> ', PATH: `${world.env.PATH}:${bin}` });
  await terminal.sees('host>');
  return terminal;
}

async function open(world: World, words: string[], env: object) {
  // Each has a server of its own, so that one can be closed.
  const earlier = readdirSync(world.root).filter((name) => name.startsWith('tmux')).length;
  const socket = join(world.root, `tmux${earlier || ''}`);
  const tmux = (...args: string[]) => exec('tmux', ['-u', '-f', '/dev/null', '-S', socket, ...args]);
  const command = world.asUser(words, { TERM: 'xterm-256color', ...env });
  const script = 'trap : INT; "$@"; echo "exit $?"; exec sleep 600';
  await tmux('new-session', '-d', '-x', '100', '-y', '30', '-c', world.workspace, 'sh', '-c', script, 'sh', ...command);
  onTestFinished(() => tmux('kill-server').catch(() => {}));
  const screen = () => tmux('capture-pane', '-p', '-J', '-S', '-');
  return {
    screen,
    tmux,
    sees: (text: string | RegExp) => expect.poll(screen, { timeout: 40_000 }).toMatch(text),
    type: (text: string) => tmux('send-keys', '-l', '--', text),
    enter: (line: string) => tmux('send-keys', '-l', '--', `${line}\r`),
    close: () => tmux('kill-server'),
    /** By tmux's names: `Enter`, `C-c`. */
    press: (...keys: string[]) => tmux('send-keys', ...keys),
    resize: (columns: number, rows: number) => tmux('resize-window', '-x', String(columns), '-y', String(rows)),
  };
}

export type Terminal = Awaited<ReturnType<typeof open>>;

const visible = (terminal: Terminal) => terminal.tmux('capture-pane', '-p', '-J');
export const shows = (terminal: Terminal, text: string | RegExp) =>
  expect.poll(() => visible(terminal), { timeout: 20_000 }).toMatch(text);

/** An agent may draw its prompt before it reads keys, and lea takes an answer only after a pause. */
export async function repeat(terminal: Terminal, keys: string, isDone: (screen: string) => boolean) {
  const attempt = async () => {
    const screen = await visible(terminal);
    return isDone(screen) || terminal.type(keys).then(() => screen);
  };
  await expect.poll(attempt, { interval: 600, timeout: 30_000 }).toBe(true);
}

export async function answer(terminal: Terminal, question: string, key: string) {
  await shows(terminal, question);
  await repeat(terminal, key, (screen) => !/(\[y\/N\]|go back\.)$/.test(screen));
}
