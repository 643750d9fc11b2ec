import { readFileSync } from 'node:fs';
import { getPriority } from 'node:os';
import { ifPresent } from './files.ts';

/** A resource by Linux's number for it, with its soft and its hard limit. -1 is none. */
export type ResourceLimit = [resource: number, soft: number, hard: number];

/** What a child of this process would inherit, beside its variables and its umask. */
export interface Inheritance {
  niceness: number;
  limits: ResourceLimit[];
}

/** The others are counted for a whole user, or need a privilege. */
const RESOURCES = {
  'cpu time': 0,
  'file size': 1,
  'data size': 2,
  'stack size': 3,
  'core file size': 4,
  'open files': 7,
  'address space': 9,
};

/** Only Linux tells the limits. */
export function ownInheritance(): Inheritance {
  return {
    niceness: getPriority(),
    limits: parseLimits(ifPresent(() => readFileSync('/proc/self/limits', 'latin1')) ?? ''),
  };
}

export function parseLimits(table: string): ResourceLimit[] {
  const amount = (text: string) => (Number.isSafeInteger(Number(text)) ? Number(text) : -1);
  return [...table.matchAll(/^Max ([a-z ]+?) +(\d+|unlimited) +(\d+|unlimited)/gm)].flatMap(
    ([, name = '', soft = '', hard = '']): ResourceLimit[] =>
      name in RESOURCES ? [[Reflect.get(RESOURCES, name), amount(soft), amount(hard)]] : [],
  );
}
