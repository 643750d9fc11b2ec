import { createReadStream, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Header, type Pack, pack } from 'tar-stream';
import { lineage } from '../../policy/paths.ts';
import { POD } from '../../protocol/pods.ts';
import type { PodRecipe } from './image-recipes.ts';

/** They say where each package came from, and the address of the user's registry can hold a token. */
const LOCK_FILE = /(^|\/)\.?package-lock\.json$/;
/** Of everything, so that a layer depends on its files' content alone. Some programs take a time of 0 for none. */
const TIME = new Date('2000-01-01T00:00:00Z');

/** A build's context, which is read from the store as it is sent. `label` marks every image that the build makes. */
export function podArchive(recipe: PodRecipe, label: string, store: string, entries: string[]): Pack {
  const archive = pack();
  const fill = async () => {
    const stock = entries.map((_, at) => `COPY stock-${at}/ /\n`).join('');
    const dockerfile = `FROM ${recipe.base}\nLABEL ${label}\n${recipe.steps.replace('# stock\n', stock)}`;
    archive.entry(header('Dockerfile'), dockerfile);
    for (const [path, content] of Object.entries(recipe.programs)) {
      addDirectories(archive, 'programs', dirname(path));
      archive.entry({ ...header(`programs${path}`), mode: 0o755 }, content);
    }
    for (const [at, entry] of entries.entries()) {
      addDirectories(archive, `stock-${at}`, POD.stock);
      await addTree(archive, join(store, entry), `stock-${at}${POD.stock}/${entry}`);
    }
    archive.finalize();
  };
  fill().catch((error) => archive.destroy(error));
  return archive;
}

/** Otherwise the builder makes them, with the time of day. */
function addDirectories(archive: Pack, root: string, path: string): void {
  for (const directory of lineage(path).sort()) archive.entry(directoryHeader(join(root, directory)));
}

/** It follows no link, since a sandbox wrote some entries. Any user can read what it adds, and none is setuid. */
async function addTree(archive: Pack, path: string, name: string): Promise<void> {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) {
    archive.entry({ ...header(name), type: 'symlink', linkname: readlinkSync(path) });
  } else if (stats.isDirectory()) {
    archive.entry(directoryHeader(name));
    for (const child of readdirSync(path).sort()) await addTree(archive, join(path, child), `${name}/${child}`);
  } else if (stats.isFile() && !LOCK_FILE.test(name)) {
    const mode = stats.mode & 0o100 ? 0o755 : 0o644;
    await pipeline(createReadStream(path), archive.entry({ ...header(name), mode, size: stats.size }));
  }
}

function directoryHeader(name: string): Partial<Header> & { name: string } {
  return { ...header(name), type: 'directory', mode: 0o755 };
}

function header(name: string): Partial<Header> & { name: string } {
  return { name, mode: 0o644, mtime: TIME };
}
