import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { project } from '../support/project.ts';

const LIMIT = 3 << 20;
const IGNORED = 'data\nnode_modules\n*.db*\n';

const name = fc.constantFrom('a', 'b', 'src', 'data', 'node_modules', 'x.db', 'x.db-wal', 'two words');
const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => names.join('/'));
const size = fc.oneof(
  { arbitrary: fc.nat(40), weight: 6 },
  { arbitrary: fc.constantFrom(70_000, 1_700_000), weight: 1 },
);
/** The target of an operation is mostly something that is there. */
const pick = fc.nat();
const make = fc.oneof(
  { arbitrary: fc.record({ kind: fc.constant('write'), path, size, fill: fc.nat(255) }), weight: 5 },
  fc.record({ kind: fc.constantFrom('mkdir', 'symlink', 'hardlink'), path, pick }),
);
const operation = fc.oneof(
  make,
  fc.record({
    kind: fc.constantFrom('move', 'move', 'swap', 'remove', 'append', 'chmod', 'tag', 'ignore'),
    path,
    pick,
  }),
);

function pathsIn(root: string, directory = ''): string[] {
  return fs.readdirSync(join(root, directory), { withFileTypes: true }).flatMap((entry) => {
    const child = join(directory, entry.name);
    return entry.isDirectory() ? [child, ...pathsIn(root, child)] : child;
  });
}

const isUnder = (path: string, directory: string) => `${path}/`.startsWith(`${directory}/`);

/** Does what a run could: it follows no link, and what is read-only stays, with the directories above it. */
function perform(root: string, { kind, path, size, fill, pick = 0 }, readOnly: string[] = []) {
  const all = pathsIn(root).sort();
  const old = all[pick % all.length] ?? 'none';
  const [from, to] = [join(root, old), join(root, path)];
  const isLink = (one: string) => fs.lstatSync(join(root, one)).isSymbolicLink();
  const isPinned = (one: string) => readOnly.some((mount) => isUnder(one, mount) || isUnder(mount, one));
  if (all.some((one) => isUnder(path, one) && isLink(one)) || isPinned(path) || isPinned(old)) return;
  // Writing to one name of a file would change it under a read-only one too.
  const isShared = (one: string) => readOnly.length > 0 && fs.statSync(one, { throwIfNoEntry: false })?.nlink > 1;
  const parent = () => fs.mkdirSync(dirname(to), { recursive: true });
  const operations = {
    write: () => isShared(to) || [parent(), fs.writeFileSync(to, Buffer.alloc(size, fill))],
    mkdir: () => fs.mkdirSync(to, { recursive: true }),
    symlink: () => [parent(), fs.symlinkSync(old, to)],
    hardlink: () => [parent(), fs.linkSync(from, to)],
    move: () => [parent(), fs.renameSync(from, to)],
    swap: () => [fs.rmSync(to, { recursive: true, force: true }), fs.renameSync(from, to)],
    remove: () => fs.rmSync(from, { recursive: true }),
    append: () => isLink(old) || isShared(from) || fs.appendFileSync(from, 'more'),
    chmod: () => isLink(old) || isShared(from) || fs.chmodSync(from, 0o750),
    tag: () => isLink(old) || fs.writeFileSync(join(from, 'CACHEDIR.TAG'), ''),
    ignore: () =>
      fs.writeFileSync(join(root, '.gitignore'), '*', { flag: fs.constants.O_WRONLY | fs.constants.O_NOFOLLOW }),
  };
  try {
    operations[kind]();
  } catch (error) {
    if (!error.code) throw error;
  }
}

function census(root: string) {
  return new Map(
    pathsIn(root).map((path) => {
      const stats = fs.lstatSync(join(root, path));
      const read = stats.isFile() ? fs.readFileSync : stats.isSymbolicLink() ? fs.readlinkSync : () => '';
      const content = read(join(root, path), 'latin1');
      const text = `${stats.mode.toString(8)} ${content.length} ${content.slice(0, 50)} ${content.slice(-50)}`;
      return [path, { text, content, isDirectory: stats.isDirectory(), inode: `${stats.ino} ${stats.birthtimeMs}` }];
    }),
  );
}

test('after any run, an undo gives the original tree, apart from what is exempt', { timeout: 600_000 }, async () => {
  const workspaces = fc.array(make, { minLength: 5, maxLength: 25, size: 'max' });
  const runs = fc.array(operation, { minLength: 1, maxLength: 12, size: 'max' });
  const property = fc.asyncProperty(workspaces, runs, fc.option(fc.nat(8)), async (setup, run, stopAfter) => {
    const { root, store, snapshot, undo, run: launch } = await project({});
    store.discard(snapshot);
    fs.writeFileSync(join(root, '.gitignore'), IGNORED);
    for (const step of setup) perform(root, step);
    const gaps = await launch('b1', 'true', { limit: LIMIT });
    const leftOut = (why: string) =>
      gaps.filter((gap) => gap.endsWith(`(${why})`)).map((gap) => gap.replace(/ \(.*$/, ''));
    const original = census(root);
    for (const step of run) perform(root, step, leftOut('too large'));
    const left = census(root);

    let steps = stopAfter;
    const signal = {
      get aborted() {
        return steps !== null && steps-- <= 0;
      },
    };
    const first = await undo({ to: 'b1' }, () => signal);
    const last = first.isInterrupted ? await undo({ to: 'b1' }) : first;

    const undone = census(root);
    expect([first.failures, last.failures]).toEqual([[], []]);
    expect(leftOut('rebuilt').filter((path) => !path.endsWith('node_modules'))).toEqual([]);
    const isExempt = (path: string) => leftOut('rebuilt').some((directory) => isUnder(path, directory));
    for (const [path, { text }] of original) if (!isExempt(path)) expect(undone.get(path)?.text, path).toBe(text);

    // What is there beyond the original is exempt, or is the last copy of something exempt, or holds one of those.
    const exemptInodes = new Set([...original].filter(([path]) => isExempt(path)).map(([, { inode }]) => inode));
    const extra = [...undone].filter(([path]) => !original.has(path));
    const isNewCache = (path: string) =>
      !original.has(path) && (/node_modules(\.kept)?$/.test(path) || undone.has(`${path}/CACHEDIR.TAG`));
    const isPastLimit = (path: string) =>
      /(data|\.db[^/]*)$/.test(path) && [...left].reduce((sum, [, { content }]) => sum + content.length, 0) > LIMIT / 2;
    const excused = extra
      .filter(([path, { inode }]) => isExempt(path) || exemptInodes.has(inode) || isNewCache(path) || isPastLimit(path))
      .map(([path]) => path);
    const isExcused = (path: string) => excused.some((one) => isUnder(path, one) || isUnder(one, path));
    expect(extra.map(([path]) => path).filter((path) => !isExcused(path))).toEqual([]);

    const contents = new Set([...undone.values()].map(({ content }) => content));
    const inodes = new Set([...undone.values()].map(({ inode }) => inode));
    for (const [path, { inode, content, isDirectory }] of left) {
      if (
        exemptInodes.has(inode) &&
        !isDirectory &&
        [...original].every(([one, was]) => was.inode !== inode || isExempt(one))
      ) {
        expect(inodes.has(inode) || contents.has(content), `the last copy of ${path}`).toBe(true);
      }
    }
    for (const directory of [root, dirname(store.objects.directory)]) fs.rmSync(directory, { recursive: true });
  });
  await fc.assert(property, {
    seed: Number(process.env.FUZZ_SEED ?? 1),
    numRuns: Number(process.env.FUZZ_RUNS ?? 80),
    // Shrinking takes minutes.
    endOnFailure: true,
  });
});
