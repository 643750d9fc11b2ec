import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { imagePlan } from '../../backends/image.ts';
import { LIMITS } from '../../config/limits.ts';
import { loadSettings } from '../../config/load.ts';
import { lockPath } from '../../config/paths.ts';
import { parseProjectFile } from '../../config/project-file.ts';
import { type Additions, copyOf, PROJECT_FILE, readTrusted, type Trusted, trustFile } from '../../config/trusted.ts';
import { audit, policyChange } from '../../supervision/audit/record.ts';
import { digest } from '../../system/digest.ts';
import { writeStored } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import { native } from '../../system/names.ts';
import { readAdvice } from '../../system/pinned.ts';
import { patchBetween } from '../../workspace/held/patch.ts';
import { isSame, readTree, type Tree } from '../../workspace/held/trees.ts';
import { applyEverywhere } from '../refresh.ts';
import type { Caller, SandboxTarget } from '../target.ts';
import { digestsOf, pathsIn, readBuildFiles, readProjectFile } from './files.ts';

/** What a workspace asks to have trusted, as it was at one moment. */
export interface TrustReview {
  files: Tree;
  /** Those that a build starts from, though it may take no file there. */
  directories: string[];
  additions: Additions;
  /** Against the copy that counts now. */
  changes: { path: string; status: 'added' | 'modified' | 'deleted'; patch: string }[];
  /** The entries that would begin to count, and those that would cease to. */
  entries: { setting: string; value: string; change: 'add' | 'remove' }[];
}

export function reviewTrust({ paths }: Caller, { place, overrides }: SandboxTarget): TrustReview {
  const content = readProjectFile(place.workspace);
  const additions = content ? parseProjectFile(content) : {};
  const resolved = loadSettings(paths, overrides, place);
  const files = readBuildFiles(paths, resolved, place.workspace);
  const directories = pathsIn(imagePlan(resolved, paths.home), place.workspace).filter((path) => !files.has(path));
  if (content) files.set(PROJECT_FILE, { kind: 'file', content });

  const trusted = readTrusted(paths, place);
  const earlier = (path: string) => trusted && readTree(join(copyOf(paths, trusted), path)).get('');
  // The copy of a worktree's repository may have files for a build that only the repository asks for.
  const known = Object.keys(trusted?.files ?? {}).filter(
    (path) => path === PROJECT_FILE || trusted?.workspace === place.workspace,
  );
  const changes = [...new Set([...known, ...files.keys()])].sort().flatMap((path): TrustReview['changes'] => {
    const [before, after] = [earlier(path), files.get(path)];
    const status = before ? (after ? 'modified' : 'deleted') : 'added';
    return isSame(before, after) ? [] : [{ path, status, patch: patchBetween(path, before, after) }];
  });
  const had = trusted?.additions ?? {};
  return {
    files,
    directories,
    additions,
    changes,
    entries: [...lacking(additions, had, 'add'), ...lacking(had, additions, 'remove')],
  };
}

/** Stores exactly what was reviewed. Its egress entries apply at once. */
export function saveTrust(
  caller: Caller,
  target: SandboxTarget,
  { files, directories, additions }: TrustReview,
): Promise<void> {
  return store(caller, target, 'trust', { files, directories, additions });
}

/** Nothing of the workspace counts any more, and lea says no more of its `.lea.yaml` until that changes. */
export function revokeTrust(caller: Caller, target: SandboxTarget): Promise<void> {
  const content = readAdvice(target.place.workspace, PROJECT_FILE, LIMITS.bytes);
  const declined = digest('file', content);
  return store(caller, target, 'revoke', { files: new Map(), directories: [], additions: {}, declined });
}

async function store(
  { paths }: Caller,
  target: SandboxTarget,
  action: string,
  { files, directories, ...rest }: Pick<TrustReview, 'files' | 'directories' | 'additions'> & Pick<Trusted, 'declined'>,
): Promise<void> {
  const { workspace } = target.place;
  const trusted: Trusted = { version: 1, workspace, ...rest, files: digestsOf(files) };
  await audit(paths, policyChange(action, PROJECT_FILE, target.files.id));
  await withLock(lockPath(paths, 'settings'), () => {
    const copy = copyOf(paths, trusted);
    const draft = `${copy}.draft`;
    rmSync(draft, { recursive: true, force: true });
    mkdirSync(draft, { recursive: true, mode: 0o700 });
    for (const path of [...directories, ...[...files.keys()].map(dirname)])
      mkdirSync(native(join(draft, path)), { recursive: true });
    for (const [path, { kind, content }] of files) {
      writeFileSync(native(join(draft, path)), content, { mode: kind === 'program' ? 0o755 : 0o644, flush: true });
    }
    rmSync(copy, { recursive: true, force: true });
    renameSync(draft, copy);
    writeStored(trustFile(paths, workspace), trusted, { durable: true });
  });
  await applyEverywhere(paths);
}

function lacking(additions: Additions, other: Additions, change: 'add' | 'remove'): TrustReview['entries'] {
  return Object.entries(additions).flatMap(([setting, values]) =>
    values
      .filter((value) => !other[setting]?.includes(value))
      .map((value) => ({ setting, value: String(value), change })),
  );
}
