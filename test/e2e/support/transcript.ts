import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKOUT } from './testbed.ts';

export interface Step {
  command: string;
  /** What the page says that it prints. A command in a `sh` block must print nothing. */
  shown: string;
  /** The `yaml` block that follows it, which the reader types into an editor. */
  settings?: string;
  /** What the text after its block has the reader ask an agent for. */
  request?: string;
}

const BLOCK_AND_TEXT = /```(.*)\n([\s\S]*?)```([\s\S]*?)(?=```|$)/g;
const read = (page: string) => readFileSync(join(CHECKOUT, page), 'utf8');

/** Every command of a page, in order. A block of any other kind is an error, so that none goes unread. */
export function stepsOf(page: string): Step[] {
  const steps: Step[] = [];
  for (const [, kind, body, after] of read(page).matchAll(BLOCK_AND_TEXT)) {
    if (kind === 'yaml') steps.at(-1).settings = body;
    else if (kind === 'sh') steps.push(...body.trim().split('\n').map(toStep));
    else if (kind === 'console' && body.startsWith('$ ')) steps.push(...body.split(/^\$ /m).slice(1).map(toStep));
    else throw new Error(`${page} has a block that cannot be run:\n${body}`);
    steps.at(-1).request = /^Ask for .* "(.+)"/m.exec(after)?.[1];
  }
  return steps;
}

function toStep(text: string): Step {
  const [first, ...rest] = text.split('\n');
  return { command: first.replace(/ +# .*/, ''), shown: rest.join('\n') };
}

/** The commands of lea's that a page names in its sentences. */
export function mentionsOf(page: string): string[] {
  const prose = read(page).replace(BLOCK_AND_TEXT, '$3');
  return [...prose.matchAll(/`(lea\s[^`]+)`/g)].map(([, text]) => text.replace(/\s+/g, ' '));
}

/** Takes out times, and spacing too, since a column is as wide as its content. */
function steady(text: string): string {
  return text
    .replace(/\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\b\d+[sm]\b/g, 'TIME')
    .replace(/[ \t]+/g, ' ')
    .replace(/^ | $/gm, '')
    .trim();
}

const ID = /\b[0-9a-f]{7,}\b/g;

/** A page's ids stand for those that lea gives the reader, each for the same one throughout. */
export class Transcript {
  readonly #ids = new Map<string, string>();

  /** The command with the reader's ids, or their starts, in place of the page's. */
  typed(command: string): string {
    return command.replace(/\b[0-9a-f]{4,}\b/g, (start) => {
      const id = [...this.#ids.keys()].find((one) => one.startsWith(start));
      return this.#ids.get(id)?.slice(0, start.length) ?? start;
    });
  }

  /** Whether a command printed what the page shows, in which a line `…` stands for any lines. */
  matches(printed: string, shown: string): boolean {
    const fresh: string[] = [];
    const idPattern = (id: string) => {
      if (this.#ids.has(id)) return this.#ids.get(id);
      fresh.push(id);
      return `([0-9a-f]{${id.length}})`;
    };
    const lines = steady(shown).split('\n');
    const parts = lines.map((line) =>
      line === '…' ? '(?:.*\n)*' : `${line.replace(/[^\w ]/g, '\\$&').replace(ID, idPattern)}\n`,
    );
    const found = new RegExp(`^${parts.join('')}$`).exec(`${steady(printed)}\n`);
    for (const [index, id] of fresh.entries()) if (found) this.#ids.set(id, found[index + 1]);
    return found !== null;
  }
}
