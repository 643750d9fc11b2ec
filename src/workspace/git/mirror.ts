import { mkdirSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { childOf } from '../../system/names.ts';
import { emptyBase, readBase, writeBase } from './base.ts';
import { copyHeadLog } from './checkouts.ts';
import { parseSettings } from './config-text.ts';
import { GitFiles } from './files.ts';
import { asLines } from './host-git.ts';
import { readEntries } from './index-reader.ts';
import { emptyDirectory, privateMounts } from './mounts.ts';
import { headOf, isId, readAllRefs, targetOf } from './ref-files.ts';
import type { Layout } from './repository.ts';
import type { Sides } from './sides.ts';

const ALTERNATES = 'objects/info/alternates';

/** Whether the private directory is still the one that lea made. If it was emptied, its refs were not deleted. */
export function isIntact({ own, alternates }: Sides): boolean {
  const lines = own.text(ALTERNATES)?.split('\n') ?? [];
  const isThere = own.kind('HEAD') === 'file' && own.kind('refs') === 'directory';
  return isThere && alternates.slice(0, 1).every((line) => lines.includes(line));
}

/** Makes the private directory, or mends it so that git can use it. Only while nothing runs. */
export function mendMirror(sides: Sides): void {
  const { own, host, state, options, repository } = sides;
  const top = join(options.directory, 'private');
  new GitFiles(top).makeDirectory(relative(top, own.path), true);
  const hasRefs = succeeds(() => readAllRefs(own, [], false));
  let base = readBase(state);
  // One that a run made has a base, and borrows nothing yet.
  const isAdopted = base?.files.get(ALTERNATES) === undefined;
  if (!base || !hasRefs || !isIntact(isAdopted ? { ...sides, alternates: [] } : sides)) {
    // With no base, the refs that are left come out as new ones, and the user's win all else.
    rmSync(state, { recursive: true, force: true });
    base = emptyBase();
    if (!hasRefs) own.remove('packed-refs');
    if (!succeeds(() => own.walk('refs'))) own.remove('refs');
  }
  for (const path of ['objects/info', 'objects/pack', 'refs/heads', 'refs/tags', 'info', 'logs'])
    own.makeDirectory(path, true);
  own.remove('commondir');
  if (!parseSettings(own.text('config') ?? '').has('core.repositoryformatversion')) {
    own.remove('config');
    base.settings.delete('config');
  } else if (isAdopted) base.settings.delete('config');
  for (const entry of new Set(['', ...base.entries.keys()])) {
    if (own.kind(entry) !== 'directory') continue;
    if (!succeeds(() => readEntries(own.at(entry), sides.idBytes))) own.remove(childOf(entry, 'index'));
    const head = own.text(headOf(entry))?.trim();
    if (isId(head) || targetOf(head)?.startsWith('refs/')) continue;
    own.write(headOf(entry), 'ref: refs/heads/main\n');
    base.refs.delete(headOf(entry));
  }
  if (repository.checkouts.some(({ entry }) => entry === '')) copyHeadLog(host, own, '');
  base.sources.clear();
  writeBase(state, base);
  own.write(ALTERNATES, asLines(sides.alternates));
  if (isAdopted || !base.files.has(ALTERNATES))
    writeBase(state, { ...base, files: base.files.set(ALTERNATES, 'made') });
}

/** A run may have left a link where something is to be mounted. */
export function makeMountPoints(layout: Layout, directory: string): void {
  mkdirSync(emptyDirectory(directory), { recursive: true });
  const mounts = privateMounts(layout, directory);
  for (const top of mounts.filter(({ source }) => isWithin(source, join(directory, 'private')))) {
    const below = mounts.filter(({ target }) => target !== top.target && isWithin(target, top.target));
    for (const { target } of below.filter((mount) => !layout.gitfiles.includes(mount.target))) {
      new GitFiles(top.source).makeDirectory(relative(top.target, target), true);
    }
  }
}

/** The locks of a git that was killed. Only while nothing runs. */
export function removeStaleLocks({ own }: Sides, entries: string[]): void {
  const beside = ['', 'info', 'logs/refs', ...entries].filter((path) => own.kind(path) === 'directory');
  const paths = [...beside.flatMap((path) => own.names(path).map((name) => childOf(path, name))), ...own.walk('refs')];
  for (const path of paths.filter((name) => name.endsWith('.lock'))) own.remove(path);
}

function succeeds(act: () => unknown): boolean {
  try {
    act();
    return true;
  } catch {
    return false;
  }
}
