import { chmodSync, constants, copyFileSync, lstatSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { LeaError, messageOf } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import { childOf } from '../../system/names.ts';
import { NOTES, SEQUENCES } from '../git/carry-operations.ts';
import { decodePath } from '../git/encoding.ts';
import { GitFiles } from '../git/files.ts';
import { type Git, linesOf } from '../git/host-git.ts';
import { neutralRepository } from '../git/quarantine.ts';
import { type Checkout, type Layout, lfsBeside } from '../git/repository.ts';
import type { Sides } from '../git/sides.ts';
import { type Host, inwardOnly, sidesFor } from './repositories.ts';
import type { Task } from './store.ts';

/* A task that starts from a commit. git writes its files in a repository of lea's, so no filter of the commit's choosing runs. */

/** The user's settings that decide which files a checkout has, and their line ends. None names a program. */
const FORM = '^core\\.(autocrlf|eol|symlinks|sparsecheckout(cone)?)$';
const LFS = ':(top,attr:filter=lfs)';
const POINTER = /^version https:\/\/git-lfs\.github\.com\/spec\/v1\noid sha256:((\w\w)(\w\w)[0-9a-f]{60})\n/;

/** What one checkout of the task is to have in place of the user's HEAD and index. */
export interface Head extends Checkout {
  common: string;
  value: string;
  index: Buffer;
}

/** Writes a commit's files, and those of each submodule that the user has. Gives what is missing, too. */
export async function checkOut(task: Task, layout: Layout, host: Host, ref: string) {
  const all = sidesFor(task, layout, inwardOnly(task, host));
  const at = (root: string) =>
    all.flatMap((sides) =>
      sides.repository.checkouts.flatMap((one) => (one.root === root ? { sides, ...one } : [])),
    )[0];
  const top = at(layout.workspace);
  if (!top) throw new LeaError(`--from needs a repository, and ${layout.workspace} is none.`, 'Leave it out.', 'usage');
  const ask = (git: Git, ...args: string[]) =>
    git(['rev-parse', '--verify', '--quiet', ...args]).then(
      (output) => output.toString().trim(),
      () => '',
    );
  const git = top.sides.git(top.entry);
  const id = await ask(git, '--end-of-options', `${ref}^{commit}`);
  if (!/^\w+$/.test(id))
    throw new LeaError(`${plainText(ref)} names no commit.`, 'Give --from a branch, a tag or an id.');
  const name = await ask(git, '--symbolic-full-name', '--end-of-options', ref);

  const [heads, missing]: [Head[], string[]] = [[], []];
  const pending = [{ ...top, id, value: name.startsWith('refs/heads/') ? `ref: ${name}` : id }];
  for (const { sides, root, entry, id, value } of pending) {
    const place = relative(layout.workspace, root);
    const written = await writeCommit(sides, entry, id, childOf(task.copy, place), join(task.directory, 'scratch'));
    heads.push({ common: sides.repository.common, root, entry, value, index: written.index });
    missing.push(...written.pointers.map((path) => childOf(place, path)));
    for (const [path, commit] of written.submodules) {
      const submodule = at(join(root, path));
      if (submodule && (await ask(submodule.sides.git(), `${commit}^{commit}`))) {
        pending.push({ ...submodule, id: commit, value: commit });
      } else missing.push(childOf(place, path));
    }
  }
  return { heads, missing };
}

/** Once the task has its git directories. A merge that the user has under way is none of its business. */
export function setHeads(task: Task, layout: Layout, heads: Head[]): void {
  for (const { common, entry, value, index } of heads) {
    const own = new GitFiles(task.gitDirectory(layout, common)).at(entry);
    for (const name of [...NOTES, ...SEQUENCES]) own.remove(name);
    own.write('HEAD', `${value}\n`);
    own.write('index', index);
  }
}

async function writeCommit(sides: Sides, entry: string, id: string, root: string, scratch: string) {
  const neutral = neutralRepository(sides, scratch);
  const settings = await sides
    .git(entry)(['config', '--get-regexp', FORM])
    .then(linesOf, () => []);
  const form = settings.flatMap((line) => ['-c', line.replace(' ', '=')]);
  const env = { GIT_WORK_TREE: root, GIT_LITERAL_PATHSPECS: '0' };
  const git = (...args: string[]) => neutral([...form, ...args], { env });
  const cone = sides.host.read(childOf(entry, 'info/sparse-checkout'));
  if (cone) new GitFiles(scratch).write('info/sparse-checkout', cone);
  const list = async (...args: string[]) => (await git('ls-files', '-z', ...args)).toString('latin1').split('\0');
  mkdirSync(root, { recursive: true });
  await git('read-tree', '--reset', '-u', id).catch((error) => {
    throw new LeaError(
      `git cannot check out ${id}: ${messageOf(error)}.`,
      'Check it out once yourself, or leave out --from.',
    );
  });
  const submodules = (await list('--stage')).flatMap((line): [string, string][] => {
    const [, commit, path] = /^160000 (\w+) \d\t(.+)$/s.exec(line) ?? [];
    return commit && path ? [[decodePath(path), commit]] : [];
  });
  const large = (await list(LFS)).filter(Boolean).map(decodePath);
  const pointers = large.filter((path) => !fillIn(sides, root, path));
  // git would take a file whose size is not its pointer's for a changed one.
  const present = (await list('--stage', '-t', LFS)).flatMap((line) =>
    line.startsWith('H ') ? `${line.slice(2)}\0` : [],
  );
  const input = Buffer.from(present.join(''), 'latin1');
  if (present.length > 0) await neutral([...form, 'update-index', '-z', '--index-info'], { env, input });
  const index = readFileSync(join(scratch, 'index'));
  rmSync(scratch, { recursive: true });
  return { index, submodules, pointers };
}

/** Puts an LFS file's content in its pointer's place. False if the user has not fetched it. */
function fillIn({ repository }: Sides, root: string, path: string): boolean {
  const [, id, first = '', second = ''] = POINTER.exec(new GitFiles(root).text(path, 1024) ?? '') ?? [];
  if (!id) return true;
  const stores = repository.withLfs.map((objects) => new GitFiles(join(lfsBeside(objects), first, second)));
  const source = stores.find((store) => store.kind(id) === 'file');
  if (!source) return false;
  const file = join(root, path);
  const { mode } = lstatSync(file);
  source.use(id, (fd) => copyFileSync(`/dev/fd/${fd}`, file, constants.COPYFILE_FICLONE));
  chmodSync(file, mode);
  return true;
}
