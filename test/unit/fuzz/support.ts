import { spawnSync } from 'node:child_process';
import { lstatSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished } from 'vitest';
import { LeaError } from '../../../src/errors.ts';
import { listNames, native } from '../../../src/system/names.ts';

const SEED = setting('FUZZ_SEED', 20_261_225);
const RUNS = setting('FUZZ_RUNS', 200);

function setting(name: string, usual: number): number {
  const text = process.env[name] || String(usual);
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new Error(`${name} must be a whole number above 0, and is "${text}".`);
  return Number(text);
}

/** A property takes `share` times FUZZ_RUNS runs: less if it starts a program, more if its input is seldom of interest. */
export function seeded(share = 1) {
  return { seed: SEED, numRuns: Math.ceil(RUNS * share) };
}

export function fuzz<T>(input: fc.Arbitrary<T>, holds: (value: T) => unknown, share = 1): void {
  fc.assert(
    fc.property(input, (value) => void holds(value)),
    seeded(share),
  );
}

export function fuzzAsync<T>(input: fc.Arbitrary<T>, holds: (value: T) => Promise<unknown>, share = 1): Promise<void> {
  return fc.assert(
    fc.asyncProperty(input, async (value) => void (await holds(value))),
    seeded(share),
  );
}

/** Gives a function that notes an outcome. The test fails unless each came up, so it cannot pass for want of input. */
export function reaching(...outcomes: string[]): (outcome: string) => void {
  const missing = new Set(outcomes);
  onTestFinished(({ task }) => {
    if (task.result?.state !== 'fail') expect([...missing], 'outcomes that no input led to').toEqual([]);
  });
  return (outcome) => void missing.delete(outcome);
}

/** One of `rare` in about every `times` values. */
export function seldom<T>(times: number, rare: fc.Arbitrary<T>, usual: fc.Arbitrary<T>): fc.Arbitrary<T> {
  return fc.noBias(fc.nat(times - 1)).chain((lot) => (lot === times - 1 ? rare : usual));
}

type Part = string | fc.Arbitrary<string>;
const arbitraryOf = (part: Part) => (typeof part === 'string' ? fc.constant(part) : part);

export const oneOf = (...parts: Part[]) => fc.oneof(...parts.map(arbitraryOf));
export const joined = (...parts: Part[]) => fc.tuple(...parts.map(arbitraryOf)).map((texts) => texts.join(''));
export const repeated = (part: fc.Arbitrary<string>, minLength = 0, maxLength = 8) =>
  fc.array(part, { minLength, maxLength }).map((texts) => texts.join(''));

const MARKS = [...'\0\t\n\r "#%\'*,-./:;=?@[\\]{}019aZ\x7f\x85\xa0\xff\u2028\u3002\uff11'];

function edited(valid: fc.Arbitrary<string>, addition: fc.Arbitrary<string>): fc.Arbitrary<string> {
  // Without bias, or most edits would fall on the first few characters.
  const place = fc.noBias(fc.nat(2 ** 20));
  const edit = fc.record({ place, removed: fc.constantFrom(0, 0, 1, 1, 2, 7, 2 ** 20), added: fc.option(addition) });
  return fc.tuple(valid, fc.array(edit, { maxLength: 3 })).map(([whole, edits]) =>
    edits.reduce((text, { place, removed, added }) => {
      const at = place % (text.length + 1);
      return text.slice(0, at) + (added ?? text.slice(at, at + 2 * removed + 1)) + text.slice(at + removed);
    }, whole),
  );
}

/** A valid text with up to three pieces put in, replaced, doubled or cut off. `words` matter to its grammar. */
export function mutated(valid: fc.Arbitrary<string>, ...words: string[]): fc.Arbitrary<string> {
  return edited(valid, oneOf('', fc.constantFrom(...MARKS), fc.constantFrom('', ...words)));
}

export function mutatedBytes(valid: fc.Arbitrary<Uint8Array>): fc.Arbitrary<Buffer> {
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 10, 32, 48, 127, 128, 255)).map(String.fromCharCode);
  const text = valid.map((bytes) => Buffer.from(bytes).toString('latin1'));
  return edited(text, oneOf('', byte, byte)).map((each) => Buffer.from(each, 'latin1'));
}

export const bytes = (maxLength = 40) => fc.uint8Array({ maxLength, size: 'max' }).map((each) => Buffer.from(each));

/** The sizes of a stream's chunks, used in turn. */
export const chunkSizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 500 })), {
  minLength: 1,
});

export function cut(whole: Buffer, sizes: number[]): Buffer[] {
  const chunks: Buffer[] = [];
  for (let at = 0; at < whole.length; at += chunks.at(-1).length)
    chunks.push(whole.subarray(at, at + sizes[chunks.length % sizes.length]));
  return chunks;
}

/** The result, or undefined after an error with a cause and a fix. Any other error fails the test. */
export function unlessRefused<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof LeaError)) throw error;
    expect(error.fix).not.toBe('');
    return undefined;
  }
}

/** Runs a real program as an oracle, with none of the user's settings. */
export function consult(cwd: string, [program, ...args]: string[], input: string | Buffer = '') {
  const env = { PATH: process.env.PATH, HOME: cwd, GIT_CONFIG_NOSYSTEM: '1' };
  const { status, stdout, error } = spawnSync(program, args, { cwd, env, input });
  // A program may give up before it has read everything.
  if (error && error.code !== 'EPIPE') throw error;
  return { isAccepted: status === 0, output: stdout };
}

/** All below a directory, spelled as `scratch` takes it. No link is followed. */
export function contentsOf(root: string, below = ''): Record<string, string> {
  const entries = listNames(join(root, below)).map((name) => {
    const [path, whole] = [join(below, name), native(join(root, below, name))];
    const stats = lstatSync(whole);
    if (stats.isDirectory()) return { [`${path}/`]: '', ...contentsOf(root, path) };
    return { [path]: stats.isSymbolicLink() ? `-> ${readlinkSync(whole)}` : readFileSync(whole, 'latin1') };
  });
  return Object.assign({}, ...entries);
}
