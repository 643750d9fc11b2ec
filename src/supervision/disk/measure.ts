import { lstatSync, type Stats } from 'node:fs';
import { childOf, listNames, native } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST } from '../../system/pinned.ts';

const BLOCK = 512;
const UNITS = ['kB', 'MB', 'GB', 'TB'];

/** Weighs trees by their blocks. A file with several names counts once, where it is first met. No link is followed. */
export class Scale {
  readonly #seen = new Set<string>();

  weigh(...paths: string[]): number {
    const pending: string[] = [];
    let bytes = 0;
    const count = (way: string, path: string) => {
      const stats = ifReachable(() => lstatSync(native(way), { throwIfNoEntry: false }));
      if (!stats || this.#isRepeat(stats)) return;
      bytes += stats.blocks * BLOCK;
      if (stats.isDirectory()) pending.push(path);
    };
    for (const path of paths) count(path, path);
    for (const directory of pending) {
      const list = (handle: string) => {
        for (const name of listNames(handle)) count(`${handle}/${name}`, childOf(directory, name));
      };
      ifReachable(() => inDirectory('', directory, LIST, list));
    }
    return bytes;
  }

  #isRepeat(stats: Stats): boolean {
    if (stats.nlink < 2 && !stats.isDirectory()) return false;
    const { size } = this.#seen;
    return this.#seen.add(`${stats.dev}:${stats.ino}`).size === size;
  }
}

/** In the decimal units that Docker shows. */
export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  const step = UNITS.findLastIndex((_, at) => bytes >= 999.5 * 1000 ** at || at === 0);
  const number = bytes / 1000 ** (step + 1);
  return `${number.toFixed(number < 9.95 ? 1 : 0)} ${UNITS[step]}`;
}
