import {
  closeSync,
  createReadStream,
  createWriteStream,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ifPresent } from '../../system/files.ts';
import { ifReachable, inDirectory, LIST } from '../../system/pinned.ts';
import { pacer } from '../../system/waiting.ts';
import { formatSettings, settingsOf } from './config-text.ts';
import type { GitFiles } from './files.ts';
import { asLines, type Git, type GitProgram, gitIn } from './host-git.ts';
import { formatSettingsFor, type Sides } from './sides.ts';

export const MAX_OBJECT_BYTES = 8 * 1024 ** 3;
const MAX_FILES = 500_000;
const LOOSE = /^[0-9a-f]{38}([0-9a-f]{24})?$/;
const PACKED = /^[\w-]+\.(pack|idx)$/;

/** Makes a repository with no settings and no refs, which reads the user's objects. */
export function neutralRepository({ options, host, idBytes }: Sides, path: string): Git {
  const shallow = host.read('shallow', 64 * 1024 ** 2)?.toString() ?? '';
  return repositoryOver(options, path, { objects: [`${host.path}/objects`], idBytes, shallow });
}

/** The same, for any object directories that no sandbox can write. */
export function repositoryOver(
  program: GitProgram,
  path: string,
  { objects, idBytes, shallow }: { objects: string[]; idBytes: number; shallow: string },
): Git {
  rmSync(path, { recursive: true, force: true });
  for (const name of ['refs', 'objects/info']) mkdirSync(join(path, name), { recursive: true, mode: 0o700 });
  writeFileSync(join(path, 'HEAD'), 'ref: refs/heads/none\n');
  writeFileSync(
    join(path, 'config'),
    formatSettings(settingsOf([...formatSettingsFor(idBytes), ['core.bare', 'true']])),
  );
  writeFileSync(join(path, 'objects/info/alternates'), asLines(objects));
  if (shallow) writeFileSync(join(path, 'shallow'), shallow);
  return gitIn(program, path, { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' });
}

/** Gives a neutral repository the sandbox's objects, and nothing else that lies among them. */
export async function takeObjects(own: GitFiles, path: string): Promise<void> {
  // Packs last: git makes a pack before it deletes what is in it.
  const directories = [...own.names('objects').filter((name) => /^[0-9a-f]{2}$/.test(name)), 'pack'];
  let [files, bytes] = [0, 0];
  for (const directory of directories.map((name) => `objects/${name}`)) {
    if (own.kind(directory) !== 'directory') continue;
    const isObject = (name: string) => (directory.endsWith('pack') ? PACKED : LOOSE).test(name);
    const names = own.names(directory).filter((name) => isObject(name) && !existsSync(join(path, directory, name)));
    files += names.length;
    if (files > MAX_FILES) throw new Error('it has too many loose objects');
    mkdirSync(join(path, directory), { recursive: true });
    const link = (handle: string) => names.filter((name) => !linked(`${handle}/${name}`, join(path, directory, name)));
    for (const name of ifReachable(() => inDirectory(own.path, directory, LIST, link)) ?? []) {
      bytes += Number(own.stats(`${directory}/${name}`)?.size ?? 0);
      if (bytes > MAX_OBJECT_BYTES) throw new Error('its objects are too large');
      await copyOut(own, `${directory}/${name}`, join(path, directory, name));
    }
  }
}

/** Not by Node 20's asynchronous `rm`, which starts on all the files at once, at 2 kB of memory each. */
export async function removeObjects(path: string): Promise<void> {
  const breathe = pacer();
  for (const name of ifPresent(() => readdirSync(join(path, 'objects'))) ?? []) {
    rmSync(join(path, 'objects', name), { recursive: true, force: true });
    await breathe();
  }
}

function linked(from: string, to: string): boolean {
  try {
    const { ino } = lstatSync(from);
    linkSync(from, to);
    // Checked here, where the sandbox can no longer swap it.
    const made = lstatSync(to);
    if (made.isFile() && made.ino === ino && made.size <= MAX_OBJECT_BYTES) return true;
    rmSync(to);
  } catch {}
  return false;
}

/** False if it is no ordinary file, or too large. */
export async function copyOut(own: GitFiles, path: string, to: string): Promise<boolean> {
  const opened = ifReachable(() => own.use(path, (fd, { size }) => ({ fd: openSync(`/dev/fd/${fd}`, 'r'), size })));
  if (!opened) return false;
  if (opened.size > MAX_OBJECT_BYTES) {
    closeSync(opened.fd);
    return false;
  }
  const source = createReadStream('', { fd: opened.fd, start: 0, end: Math.max(0, opened.size - 1) });
  mkdirSync(dirname(to), { recursive: true });
  await pipeline(source, createWriteStream(to, { flags: 'wx' }));
  return true;
}
