import { createHash } from 'node:crypto';
import { appendFileSync, readFileSync, rmSync } from 'node:fs';
import { ifPresent, writeAtomic } from './files.ts';
import { parentOf } from './names.ts';
import { pacer } from './waiting.ts';

const NONE: ReadonlyMap<string, string> = new Map();

/** A text for each of many paths. Each change is appended to a file at once, so a killed process loses none. */
export class PathTable {
  size = 0;
  /** The length of all its paths. */
  weight = 0;
  readonly #file: string;
  readonly #directories = new Map<string, Map<string, string>>();
  #lines = 0;
  #sum: bigint | undefined;

  private constructor(file: string) {
    this.#file = file;
  }

  static async load(file: string, { isSummed = false } = {}): Promise<PathTable> {
    const table = new PathTable(file);
    if (isSummed) table.#sum = 0n;
    const breathe = pacer();
    for (const line of ifPresent(() => readFileSync(file, 'utf8'))?.split('\n') ?? []) {
      const change = parseLine(line);
      if (change) table.#change(...change);
      table.#lines++;
      await breathe();
    }
    return table;
  }

  /** The same for two summed tables that hold the same. */
  get sum(): number {
    return Number(this.#sum ?? 0n);
  }

  get(path: string): string | undefined {
    return this.in(parentOf(path)).get(path);
  }

  /** By whole path. */
  in(directory: string): ReadonlyMap<string, string> {
    return this.#directories.get(directory) ?? NONE;
  }

  /** Children come before their directory. */
  below(directory: string): string[] {
    return [...this.in(directory).keys()].flatMap((path) => [...this.below(path), path]);
  }

  entries(): [string, string][] {
    return [...this.#directories.values()].flatMap((entries) => [...entries]);
  }

  set(path: string, text: string | undefined): void {
    if (this.get(path) === text) return;
    if (this.#lines > 2 * this.size + 1_000) {
      writeAtomic(this.#file, this.entries().map(lineOf).join(''));
      this.#lines = this.size;
    }
    appendFileSync(this.#file, lineOf([path, text ?? '']), { mode: 0o600 });
    this.#lines++;
    this.#change(path, text ?? '');
  }

  clear(): void {
    rmSync(this.#file, { force: true });
    this.#directories.clear();
    this.size = this.weight = this.#lines = 0;
    this.#sum &&= 0n;
  }

  #change(path: string, text: string): void {
    const entries = this.#directories.get(parentOf(path)) ?? new Map<string, string>();
    const count = (counted: string | undefined, sign: number) => {
      if (!counted) return;
      this.size += sign;
      this.weight += sign * path.length;
      if (this.#sum === undefined) return;
      this.#sum ^= createHash('sha256').update(`${path}\0${counted}`, 'utf16le').digest().readBigUInt64BE() >> 11n;
    };
    count(entries.get(path), -1);
    count(text, 1);
    if (text) entries.set(path, text);
    else entries.delete(path);
    if (entries.size > 0) this.#directories.set(parentOf(path), entries);
    else this.#directories.delete(parentOf(path));
  }
}

/** The line feed goes first, so that a line which was cut short spoils no other. */
function lineOf(change: [string, string]): string {
  return `\n${JSON.stringify(change)}`;
}

function parseLine(line: string): [string, string] | undefined {
  try {
    const [path, text] = JSON.parse(line);
    return path && typeof path === 'string' && typeof text === 'string' ? [path, text] : undefined;
  } catch {
    return undefined;
  }
}
