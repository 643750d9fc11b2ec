import { isAbsolute, join } from 'node:path';
import type { HostEnvironment } from './environment.ts';

/** The most that ncurses reads. */
export const MAX_TERMINFO_BYTES = 32_768;
const SYSTEM_TERMINFO = ['/etc/terminfo', '/lib/terminfo', '/usr/share/terminfo', '/usr/lib/terminfo'];
/** Nearly every terminal of today understands it. */
export const FALLBACK_TERMINAL = 'xterm-256color';

/** The width of a number, by the magic number of the format: see term(5). */
const NUMBER_BYTES: Partial<Record<number, number>> = { 282: 2, 542: 4 };
const HEADER_BYTES = 12;
/** What even the smallest database has. */
const COMMON = /^(ansi|dumb|linux|vt(52|100|102|220)|(screen|tmux|xterm|rxvt-unicode)(-256color)?)$/;

export function isTerminalName(name: string): boolean {
  return /^\w[\w.+-]{0,127}$/.test(name);
}

export function isCommonTerminal(name: string): boolean {
  return COMMON.test(name);
}

/** Where ncurses looks for a terminal's description, in its order. macOS names the folders in hexadecimal. */
export function terminfoPaths(name: string, host: HostEnvironment, home: string): string[] {
  const own = [host.TERMINFO ?? '', join(home, '.terminfo'), ...(host.TERMINFO_DIRS ?? '').split(':')];
  const folders = [name.charAt(0), name.charCodeAt(0).toString(16)];
  return [...new Set([...own.filter((path) => isAbsolute(path)), ...SYSTEM_TERMINFO])].flatMap((directory) =>
    folders.map((folder) => join(directory, folder, name)),
  );
}

/** TERMINFO may hold the description itself, which counts only for the terminals that it names. */
export function inlineTerminfo(name: string, { TERMINFO = '' }: HostEnvironment): Buffer | undefined {
  const [, encoding, text] = /^(hex|b64):(.*)$/s.exec(TERMINFO) ?? [];
  const entry = Buffer.from(text ?? '', encoding === 'hex' ? 'hex' : 'base64');
  const names = isTerminfo(entry) ? entry.toString('latin1', HEADER_BYTES, HEADER_BYTES + entry.readUInt16LE(2)) : '';
  return names.split(/[|\0]/).includes(name) ? entry : undefined;
}

/** Whether these bytes are a compiled description, so that no other file is carried in under its name. */
export function isTerminfo(entry: Buffer): boolean {
  if (entry.length < HEADER_BYTES || entry.length > MAX_TERMINFO_BYTES) return false;
  const field = (index: number) => entry.readUInt16LE(2 * index);
  const width = NUMBER_BYTES[field(0)];
  const [names, flags, numbers, strings, table] = [field(1), field(2), field(3), field(4), field(5)];
  return width !== undefined && HEADER_BYTES + names + flags + numbers * width + strings * 2 + table <= entry.length;
}
