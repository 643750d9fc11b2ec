import { type Pattern, parsePattern } from './context-patterns.ts';

/**
 * What a Dockerfile's COPY, ADD and bind mounts can name in its context. A build is sent nothing else, so a mistake
 * here can fail a build, and cannot bring in a file that nobody saw.
 */
export function sourcesOf(dockerfile: string): Pattern[] {
  const sources = instructionsOf(dockerfile).flatMap((line) => {
    const [keyword = '', ...words] = line.split(/\s+/);
    const count = words.findIndex((word) => !word.startsWith('--'));
    const [flags, operands] = [words.slice(0, count), words.slice(count)];
    if (/^run$/i.test(keyword)) return flags.flatMap(mountedBy);
    if (!/^(copy|add)$/i.test(keyword) || flags.some((flag) => flag.startsWith('--from='))) return [];
    return (jsonList(operands.join(' ')) ?? operands.map(unquoted)).slice(0, -1).filter(isLocal);
  });
  // A variable can stand for any path below the directory that comes before it.
  const known = sources.map((source) => source.slice(0, source.includes('$') ? beforeVariable(source) : undefined));
  return [...new Set(known)].map(parsePattern);
}

function beforeVariable(source: string): number {
  return source.lastIndexOf('/', source.indexOf('$')) + 1;
}

function instructionsOf(dockerfile: string): string[] {
  const lines = dockerfile.split('\n').map((line) => line.trim());
  const continuation = lines.some((line) => /^# ?escape ?= ?`$/i.test(line)) ? '`' : '\\';
  return lines
    .filter((line) => line !== '' && !line.startsWith('#'))
    .map((line) => (line.endsWith(continuation) ? `${line.slice(0, -1)} ` : `${line}\n`))
    .join('')
    .split('\n');
}

function mountedBy(flag: string): string[] {
  if (!flag.startsWith('--mount=')) return [];
  const fields = unquoted(flag.slice('--mount='.length)).split(',');
  const field = (name: RegExp) => fields.find((one) => name.test(one))?.split('=')[1];
  const isOfContext = (field(/^type=/i) ?? 'bind') === 'bind' && field(/^from=/i) === undefined;
  return isOfContext ? [field(/^(source|src)=/i) ?? '.'] : [];
}

function jsonList(text: string): string[] | undefined {
  try {
    const list: unknown = JSON.parse(text);
    return Array.isArray(list) ? list.map(String) : undefined;
  } catch {
    return undefined;
  }
}

function unquoted(word: string): string {
  return word.replace(/["']/g, '');
}

function isLocal(source: string): boolean {
  return !/^(<<|https?:\/\/|git@)/.test(source);
}
