import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { LeaError } from '../../errors.ts';
import { lineage } from '../../policy/paths.ts';
import { plainText } from '../../policy/text.ts';
import { digest } from '../../system/digest.ts';
import { readStored, writeStored } from '../../system/files.ts';
import { childOf } from '../../system/names.ts';
import { identityAt, statusAt } from '../listing.ts';
import type { Move } from '../snapshots/renamed-directories.ts';
import { keepTaken, type Mover, rename } from './move.ts';
import {
  copyDirectories,
  EMPTY,
  type Item,
  isSame,
  makeDirectory,
  readTree,
  removeAll,
  removeIfEmpty,
  type Tree,
  unlessTooLarge,
  writeItem,
} from './trees.ts';

/*
 * Each held file or directory is three trees: the host's, the sandbox's copy, and the base, which is the host's as it was
 * last copied in. Where the copy differs from both, a run has changed it.
 */

/** Each release of git-lfs writes its hooks anew, in its own words. They are nothing to tell of. */
const LFS_HOOK = /^#!\/bin\/sh\ncommand -v git-lfs .*\ngit lfs [a-z-]+ "\$@"\n?$/;

const unitSchema = z.object({
  id: z.string(),
  path: z.string(),
  /** The host's file, by which it is known when a run moves a directory above it. */
  identity: z.string().optional(),
  /** The host has only an empty one to mount on, which goes when the last run ends. */
  isMountPoint: z.boolean().optional(),
  /** Where the copy is, if that is part of another mount. */
  copy: z.string().optional(),
  /** The digest of each file as it was taken from the host. */
  taken: z.record(z.string(), z.string()).optional(),
  /** Settings that were taken out of the host's file. */
  addition: z.string().optional(),
});
const listSchema = z.object({ version: z.literal(1), units: z.array(unitSchema), isOwed: z.boolean().default(false) });

export type Unit = z.infer<typeof unitSchema>;

/** What a run has made of one file. */
export interface HeldChange {
  unit: string;
  path: string;
  before: Item | undefined;
  after: Item | undefined;
}

export interface HeldRules {
  /** What is neither copied nor compared. */
  skips(path: string): boolean;
  isHidden(path: string): boolean;
  isException(path: string): boolean;
}

/** The caller holds the lock, and saves. */
export class HeldStore {
  units: Unit[];
  /** Whether a look at what runs had written has failed, and none has succeeded since. */
  isOwed: boolean;
  readonly #directory: string;
  readonly #rules: HeldRules;
  #saved: { units: Unit[]; isOwed: boolean };

  constructor(directory: string, rules: HeldRules) {
    this.#directory = directory;
    this.#rules = rules;
    const fix = `Take what you need of the sandbox's held files from ${directory}, then delete it.`;
    const { units = [], isOwed = false } = readStored(join(directory, 'units.json'), listSchema, fix) ?? {};
    this.units = units;
    this.isOwed = isOwed;
    this.#saved = structuredClone({ units, isOwed });
  }

  save(): void {
    const { units, isOwed } = this;
    if (isDeepStrictEqual({ units, isOwed }, this.#saved)) return;
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    const list = { version: 1, units, isOwed };
    writeStored(join(this.#directory, 'units.json'), list, { durable: true });
    this.#saved = structuredClone({ units, isOwed });
  }

  at(path: string): Unit | undefined {
    return this.units.find((unit) => unit.path === path);
  }

  copyOf({ id, copy }: Unit): string {
    return copy ?? join(this.#directory, id, 'copy');
  }

  baseOf(unit: Unit): Tree {
    return readTree(this.#basePath(unit));
  }

  /** What the host has there. */
  read(path: string): Tree {
    const tree = this.#read(path, path);
    if (this.at(path)?.isMountPoint && tree.get('')?.content.length === 0) tree.clear();
    return tree;
  }

  /** What the host has there and lea has not copied in. */
  strays(path: string, host = this.read(path)): Tree {
    const unit = this.at(path);
    const base = unit && this.baseOf(unit);
    return new Map([...host].filter(([name, item]) => !isSame(item, base?.get(name))));
  }

  /**
   * Takes what the host has as the user's, and passes its changes to the copy, unless a run has changed the same file.
   * While a run can write there, `host` must be what was judged.
   */
  adopt(path: string, copyPath?: string, host = this.read(path)): void {
    const unit = this.#unitFor(path, copyPath);
    const [base, copy] = [this.baseOf(unit), unlessTooLarge(() => this.#readCopy(unit))];
    if (!copy) return;
    for (const name of [...[...base.keys()].filter((one) => !host.has(one)), ...host.keys()]) {
      const item = host.get(name);
      const isHidden = this.#rules.isHidden(childOf(path, name));
      // A hidden file leaves only something to mount its mask on.
      if (isHidden && item && !statusAt(childOf(this.copyOf(unit), name))) writeItem(this.copyOf(unit), name, EMPTY);
      if (isSame(item, base.get(name))) continue;
      // What was taken from the host, and is saved there again, was the user's own earlier version.
      const own = copy.get(name);
      const isDraft = item && own && unit.taken?.[name] === digest(own.content);
      if (!isHidden && (isDraft || isSame(own, base.get(name)))) writeItem(this.copyOf(unit), name, item);
      writeItem(this.#basePath(unit), name, item);
    }
    if (host.size > 0) delete unit.isMountPoint;
    this.#note(unit);
  }

  /** Leaves only the `kept` part of a file of settings on the host. */
  captureSettings(path: string, { kept, rest }: { kept: string; rest: string }): void {
    const unit = this.#unitFor(path);
    if (!unit.addition?.includes(rest)) unit.addition = (unit.addition ?? '') + rest;
    this.save();
    writeItem(path, '', { kind: 'file', content: Buffer.from(kept) });
    this.adopt(path);
  }

  /** Moves what a run may have written to the copy, and puts back what the host had. */
  capture(path: string, mover: Mover): void {
    const strays = this.strays(path);
    const unit = this.#unitFor(path);
    unit.taken = {
      ...unit.taken,
      ...Object.fromEntries([...strays].map(([name, { content }]) => [name, digest(content)])),
    };
    this.save();
    keepTaken(join(this.#directory, 'taken'), path, strays);
    const base = this.baseOf(unit);
    const isWhole = base.size + this.#readCopy(unit).size === 0 && readTree(path).size === strays.size;
    // As a whole, so that a program which is at work in the directory goes on in the copy.
    if (isWhole) mover.move(path, this.copyOf(unit));
    for (const name of isWhole ? [] : strays.keys()) {
      writeItem(this.copyOf(unit), name, EMPTY);
      mover.move(childOf(path, name), childOf(this.copyOf(unit), name));
      if (base.has(name)) writeItem(path, name, base.get(name));
    }
    if (base.size === 0) unit.isMountPoint = true;
    this.#note(unit);
  }

  /** For what is too large to capture: it gets a name on which nothing acts, and the host has what it had. */
  setAside(path: string): void {
    const unit = this.at(path);
    rename(path, join(dirname(path), `too-large-${randomBytes(3).toString('hex')}-${basename(path)}.held`));
    for (const [name, item] of unit ? this.baseOf(unit) : []) writeItem(path, name, item);
  }

  /** Gives the copy something to be mounted on, and the same kind. Tells whether it can be mounted. */
  prepareMount(unit: Unit, mayCreate: boolean): boolean {
    const copy = this.copyOf(unit);
    const own = statusAt(copy);
    if (mayCreate && !statusAt(unit.path) && isPlainDirectory(dirname(unit.path)) && !own?.isSymbolicLink()) {
      unit.isMountPoint = true;
      this.save();
      if (own?.isDirectory()) makeDirectory(unit.path);
      else writeItem(unit.path, '', EMPTY);
      this.#note(unit);
    }
    const host = statusAt(unit.path);
    // A run that has just made a directory there is about to write in it.
    if (host?.isDirectory() && !own) copyDirectories(unit.path, copy);
    else if (host?.isDirectory()) makeDirectory(copy);
    else if (host?.isFile() && !own?.isFile()) writeItem(copy, '', EMPTY);
    return host !== undefined && (host.isDirectory() || host.isFile());
  }

  removeMountPoints(): void {
    for (const unit of this.units.filter(({ isMountPoint }) => isMountPoint)) {
      removeIfEmpty(unit.path);
      delete unit.isMountPoint;
      this.#note(unit);
    }
  }

  /** The user's own version of a file. */
  adopted(path: string): Item | undefined {
    const unit = this.units.find((one) => lineage(path).includes(one.path));
    return unit && readTree(childOf(this.#basePath(unit), path.slice(unit.path.length + 1)), () => true).get('');
  }

  /**
   * What runs have changed, the copies that they have made too large to tell, and the exceptions that are in a copy. A
   * run makes one there if the host has none to show.
   */
  compare(except: string[] = []): { changes: HeldChange[]; overfull: string[]; exceptions: Move[] } {
    const exceptions: Move[] = [];
    const all = this.units.filter(({ path }) => !except.includes(path));
    const compared = all.map((unit) => {
      const onSkip = (name: string) => {
        const to = childOf(unit.path, name);
        if (this.#rules.isException(to)) exceptions.push({ from: childOf(this.copyOf(unit), name), to });
      };
      return { path: unit.path, changes: unlessTooLarge(() => this.#changes(unit, onSkip)) };
    });
    return {
      changes: compared.flatMap(({ changes }) => changes ?? []),
      overfull: compared.filter(({ changes }) => !changes).map(({ path }) => path),
      exceptions,
    };
  }

  #changes(unit: Unit, onSkip: (name: string) => void): HeldChange[] {
    const before = unit.addition && this.read(unit.path).get('');
    if (before) {
      const content = Buffer.concat([before.content, Buffer.from(`\n${unit.addition}`)]);
      return [{ unit: unit.id, path: unit.path, before, after: { kind: 'file', content } }];
    }
    const [base, copy] = [this.baseOf(unit), this.#readCopy(unit, onSkip)];
    const changed = [...new Set([...base.keys(), ...copy.keys()])].filter((name) => {
      const isMask = this.#rules.isHidden(childOf(unit.path, name)) && !copy.get(name)?.content.length;
      const isLfs = unit.copy !== undefined && LFS_HOOK.test(copy.get(name)?.content.toString() ?? '');
      return !isMask && !isLfs && !isSame(base.get(name), copy.get(name));
    });
    const host = changed.length > 0 ? this.read(unit.path) : base;
    return changed
      .sort()
      .map((name) => ({ unit: unit.id, path: childOf(unit.path, name), before: host.get(name), after: copy.get(name) }))
      .filter(({ before, after }) => !isSame(before, after));
  }

  /** Writes exactly what was shown. Deletions go first. */
  accept({ unit: id, path, before, after }: HeldChange): void {
    const [unit, name] = this.#locate(id, path);
    const refuse = (problem: string) =>
      new LeaError(`${plainText(path)} was not accepted: ${problem}.`, 'Look at it, then run lea accept again.');
    if (!isSame(this.read(unit.path).get(name), before)) throw refuse('it changed after the patch was shown');
    for (const above of after ? lineage(dirname(path)).reverse() : []) {
      if (statusAt(above)?.isDirectory() === false) throw refuse(`${plainText(above)} is a link or a file`);
      makeDirectory(above);
    }
    if (after && statusAt(path)?.isDirectory() && !removeIfEmpty(path)) throw refuse('a directory has its name');
    writeItem(unit.path, name, after);
    if (unit.addition) writeItem(this.copyOf(unit), name, after);
    delete unit.addition;
    writeItem(this.#basePath(unit), name, after);
    // A directory that this has emptied goes too.
    if (this.read(unit.path).size === 0) unit.isMountPoint = true;
    else delete unit.isMountPoint;
    this.#note(unit);
  }

  /** Gives the sandbox the host's version again. */
  discard({ unit: id, path }: HeldChange): void {
    const [unit, name] = this.#locate(id, path);
    const item = this.read(unit.path).get(name);
    delete unit.addition;
    const isEmptied = this.#rules.isHidden(path) || (name === '' && !item);
    writeItem(this.copyOf(unit), name, isEmptied ? EMPTY : item);
    writeItem(this.#basePath(unit), name, item);
  }

  drop(unit: Unit): void {
    this.units = this.units.filter((one) => one !== unit);
    this.save();
    removeAll(join(this.#directory, unit.id));
  }

  #locate(id: string, path: string): [Unit, string] {
    const unit = this.units.find((one) => one.id === id && lineage(path).includes(one.path));
    if (!unit) throw new LeaError(`${plainText(path)} has been moved meanwhile.`, 'Run lea accept again.');
    return [unit, path.slice(unit.path.length + 1)];
  }

  #unitFor(path: string, copy?: string): Unit {
    const unit = this.at(path) ?? { id: randomBytes(6).toString('hex'), path };
    if (!this.units.includes(unit)) this.units.push(unit);
    // A copy that has been made anew has none of the base.
    if (copy && (unit.copy !== copy || !statusAt(copy))) removeAll(this.#basePath(unit));
    if (copy) unit.copy = copy;
    mkdirSync(join(this.#directory, unit.id), { recursive: true, mode: 0o700 });
    return unit;
  }

  #note(unit: Unit): void {
    const identity = identityAt(unit.path);
    // One that is missing may have been moved to where lea does not look, and come back.
    if (identity) unit.identity = identity;
  }

  #basePath({ id }: Unit): string {
    return join(this.#directory, id, 'base');
  }

  /** A file that is a mount point cannot be deleted, so an empty one stands for none. */
  #readCopy(unit: Unit, onSkip?: (name: string) => void): Tree {
    const tree = this.#read(this.copyOf(unit), unit.path, onSkip);
    if (tree.get('')?.content.length === 0 && this.baseOf(unit).get('')?.content.length !== 0) tree.clear();
    return tree;
  }

  #read(root: string, place: string, onSkip?: (name: string) => void): Tree {
    return readTree(root, (name) => {
      const isSkipped = this.#rules.skips(childOf(place, name));
      if (isSkipped) onSkip?.(name);
      return isSkipped;
    });
  }
}

function isPlainDirectory(path: string): boolean {
  return lineage(path).every((step) => statusAt(step)?.isDirectory());
}
