import { LeaError } from '../errors.ts';
import { closest } from './spelling.ts';
import { notUtf8, UNDECODED } from './text-file.ts';
import { VARIABLES } from './variables.ts';

export interface Assignment {
  name: string;
  value: string;
  /** Counted from 1. */
  line: number;
  /** The line with another value, and all else as it was. */
  rewrite(value: string): string;
}

const ASSIGNMENT = /^(\s*(?:export\s+)?(\w+)\s*=)(.*)$/s;
const QUOTED = /^(\s*(["']))((?:(?!\2).)*)(\2\s*(?:#.*)?)$/s;
const BARE = /^()()([^"'#]*?)(\s+#.*|\s*)$/s;

/** Reads `KEY=value` lines as a shell user writes them. Nothing is expanded or run. */
export function parseConfFile(path: string, text: string): Assignment[] {
  const assignments: Assignment[] = [];
  for (const [index, content] of text.split('\n').entries()) {
    if (/^\s*(#|$)/.test(content)) continue;
    const fail = (cause: string, fix: string) => new LeaError(`${path}:${index + 1}: ${cause}.`, fix);

    const [, left = '', name, right = ''] = ASSIGNMENT.exec(content) ?? [];
    if (name === undefined)
      throw fail('expected KEY=value', 'Correct the line, or start it with # to make it a comment.');
    if (!Object.hasOwn(VARIABLES, name)) {
      const meant = closest(name, Object.keys(VARIABLES));
      const fix = meant ? `Did you mean ${meant}?` : `This file takes ${Object.keys(VARIABLES).join(', ')}.`;
      throw fail(`${name} is not one of lea's settings`, fix);
    }
    const earlier = assignments.find((assignment) => assignment.name === name);
    if (earlier) throw fail(`${name} is already set on line ${earlier.line}`, 'Keep one of the two lines.');

    const [, opening = '', , value, closing = ''] = QUOTED.exec(right) ?? BARE.exec(right) ?? [];
    if (value === undefined) {
      throw fail(
        `the value of ${name} has a stray quote or #`,
        'Quote the whole value, and put a space before a comment.',
      );
    }
    if (value.includes(UNDECODED)) throw notUtf8(`${path}:${index + 1}`);
    assignments.push({ name, value, line: index + 1, rewrite: (next) => `${left}${opening}${next}${closing}` });
  }
  return assignments;
}
