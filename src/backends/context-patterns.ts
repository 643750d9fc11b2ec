import { posix } from 'node:path';

/*
 * Docker's patterns for the files of a build's context. A workspace can have written them, and the libraries for them
 * make regular expressions, which a pattern with many stars keeps busy for ever.
 */

/** By the parts of a path. A pattern that matches a directory matches all that is in it. */
export type Pattern = string[];

export interface IgnoreRule {
  pattern: Pattern;
  /** It began with `!`. */
  isException: boolean;
}

export function parsePattern(text: string): Pattern {
  return posix
    .normalize(`/${text}`)
    .split('/')
    .filter((part) => part !== '')
    .flatMap((part) => (/^\*\*[^*]/.test(part) ? ['**', part.slice(1)] : part));
}

export function parseIgnoreFile(text: string): IgnoreRule[] {
  const lines = text.replace(/^\ufeff/, '').split('\n');
  return lines
    .filter((line) => !line.startsWith('#'))
    .map((line) => line.trim())
    .map((line) => ({ isException: line.startsWith('!'), pattern: parsePattern(line.replace(/^!/, '').trim()) }))
    .filter(({ pattern }) => pattern.length > 0);
}

/** The last rule that matches decides. A directory is ignored only if no later exception can apply inside it. */
export function isIgnored(rules: IgnoreRule[], path: string[], isDirectory: boolean): boolean {
  const last = rules.findLast(({ pattern, isException }) => {
    const found = match(pattern, path);
    return found === 'whole' || (found === 'inside' && isException && isDirectory);
  });
  return last !== undefined && !last.isException;
}

/** `inside` when only something in the path, were it a directory, could match. */
export function match(pattern: Pattern, path: string[]): 'whole' | 'inside' | 'none' {
  // How many of the pattern's parts can have been used up so far.
  let reached = new Set([0]);
  for (const name of [...path, undefined]) {
    for (const at of reached) if (pattern[at] === '**' && at + 1 < pattern.length) reached.add(at + 1);
    if (reached.has(pattern.length)) return 'whole';
    if (name === undefined) break;
    const next = new Set<number>();
    for (const at of reached) {
      if (pattern[at] === '**') next.add(at);
      if (matchesName(pattern[at] ?? '', name)) next.add(at + 1);
    }
    reached = next;
  }
  return reached.size > 0 ? 'inside' : 'none';
}

function matchesName(glob: string, name: string): boolean {
  if (!/[*?[\\]/.test(glob)) return glob === name;
  const [tokens, letters] = [glob.match(/\\.|\[[^[\]]+\]|./gsu) ?? [], [...name]];
  let [at, star, resume] = [0, -1, 0];
  for (let index = 0; index < letters.length; ) {
    if (tokens[at] === '*') [star, resume] = [at++, index];
    else if (matchesLetter(tokens[at] ?? '', letters[index] ?? '')) [at, index] = [at + 1, index + 1];
    else if (star === -1) return false;
    else [at, index] = [star + 1, ++resume];
  }
  return tokens.slice(at).every((token) => token === '*');
}

function matchesLetter(token: string, letter: string): boolean {
  if (token === '?') return true;
  if (!/^\[.+\]$/s.test(token)) return token.replace(/^\\/, '') === letter;
  const isNegated = token[1] === '^';
  const ranges = [...token.slice(isNegated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/gsu)];
  return ranges.some(([, first = '', last = first]) => first <= letter && letter <= last) !== isNegated;
}
