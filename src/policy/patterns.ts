import { basename, dirname, join } from 'node:path';

/** What editors and tools add to a name for a backup, a swap file or a draft. */
const BACKUPS = [
  /^(.+?)(?:\.~\d+)?~$/s,
  /^#(.+)#$/s,
  /^(.+)(?:\.(?:sw[a-p]|un~|kate-swp|bak|backup|orig|old|save(?:\.\d+)?|tmp)|___jb_(?:tmp|old)___)$/s,
];
const MAY_BE_BACKUP = /(?:[~#]|\.(?:sw[a-p]|kate-swp|bak|backup|orig|old|save(?:\.\d+)?|tmp)|___)$/;
/** What venv, virtualenv, uv and conda put in an environment. Known by name, since a run could plant a marker. */
const IN_ENVIRONMENT =
  /^(s?bin|scripts|lib(32|64|exec)?|include|share|etc|man|src|ssl|var|conda-meta|compiler_compat|.+-conda.*-linux-gnu|pyvenv\.cfg|cachedir\.tag|\.gitignore|\.lock)$/;
const MAY_BE_ENVIRONMENT = /^\.env(\.|$)/;

/**
 * Paths from the workspace's root, in which `*` stands for part of a name and `**` for any directories. `!` makes an
 * exception, and the last that fits decides. Letter case does not matter, as it does not on macOS.
 */
export class Patterns {
  readonly #entries: { pattern: RegExp; verdict: boolean }[];
  /** Fits what any entry does, and all below that. */
  readonly #any: RegExp;

  constructor(list: string[]) {
    const sources = list.map((entry) => sourceOf(entry.replace(/^!/, '').toLowerCase()));
    this.#entries = sources.map((source, at) => ({
      pattern: new RegExp(`${source}$`, 's'),
      verdict: !list[at]?.startsWith('!'),
    }));
    this.#any = new RegExp(`(?:${sources.join('|') || '(?!)'})(?:/|$)`, 's');
  }

  /** False for an exception, and undefined for a path that no entry fits. */
  verdict(path: string): boolean | undefined {
    const lower = path.toLowerCase();
    return this.#any.test(lower) ? this.#entries.findLast(({ pattern }) => pattern.test(lower))?.verdict : undefined;
  }

  /** Whether it is listed, lies in what is, or is a backup of what is. A backup of an exception is one too. */
  coversFile(path: string): boolean {
    if (this.#isInListed(path.toLowerCase())) return true;
    const originals = originalsOf(path).map((original) => this.verdict(original));
    return originals.includes(true) || (!originals.includes(false) && this.verdict(path) === true);
  }

  /** The outermost listed path that `path` is or lies in, unless an exception lies between. */
  holderOf(path: string): string | undefined {
    let holder: string | undefined;
    let reached = '';
    for (const name of path.split('/')) {
      reached = reached ? `${reached}/${name}` : name;
      const verdict = this.verdict(reached);
      if (verdict !== undefined) holder = verdict ? (holder ?? reached) : undefined;
    }
    return holder;
  }

  /** An exception takes it out of a listed directory only if it comes later in the list. */
  #isInListed(path: string): boolean {
    if (!this.#any.test(path)) return false;
    const names = path.split('/');
    let listedAt = -1;
    for (const [depth, name] of names.entries()) {
      const reached = names.slice(0, depth + 1).join('/');
      const at = this.#entries.findLastIndex(({ pattern }) => pattern.test(reached));
      const next = names[depth + 1];
      if (at <= listedAt) continue;
      if (!this.#entries[at]?.verdict) listedAt = -1;
      else if (next !== undefined && !(MAY_BE_ENVIRONMENT.test(name) && IN_ENVIRONMENT.test(next))) listedAt = at;
    }
    return listedAt >= 0;
  }
}

function sourceOf(pattern: string): string {
  const names = pattern.split('/');
  const sources = names.map((name, at) => {
    const isLast = at === names.length - 1;
    if (name === '**') return isLast ? '.+' : at === 0 ? '(?:^|/)' : '(?:.*/)?';
    return name.replace(/[\\^$.+?()[\]{}|]/g, '\\$&').replace(/\*+/g, '[^/]*') + (isLast ? '' : '/');
  });
  return `${names[0] === '**' ? '' : '^'}${sources.join('')}`;
}

/** Vim puts a dot before a name, or leaves one that is there. */
function originalsOf(path: string): string[] {
  if (!MAY_BE_BACKUP.test(path)) return [];
  const names = BACKUPS.flatMap((pattern) => pattern.exec(basename(path))?.[1] ?? []);
  return names.flatMap((name) => [name, name.replace(/^\./, '')]).map((name) => join(dirname(path), name));
}
