import { mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadSettings } from '../../config/load.ts';
import { lockPath } from '../../config/paths.ts';
import { parseProjectFile } from '../../config/project-file.ts';
import { type Additions, copyOf, PROJECT_FILE, readTrusted, type Trusted, trustDirectory, trustFile } from '../../config/trusted.ts';
import { audit, policyChange } from '../../supervision/audit/record.ts';
import { digest } from '../../system/digest.ts';
import { namesIn, writeAtomic, writeStored } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import { GitFiles } from '../../workspace/git/files.ts';
import { patchBetween } from '../../workspace/held/patch.ts';
import { isSame, readTree, type Tree } from '../../workspace/held/trees.ts';
import { native } from '../../workspace/snapshots/names.ts';
import { applyEverywhere } from '../refresh.ts';
import type { Caller, SandboxTarget } from '../target.ts';
import { digestsOf, readBuildFiles, readProjectFile } from './files.ts';

/** What a workspace asks to have trusted, as it was at one moment. */
export interface TrustReview {
  files: Tree;
  additions: Additions;
  /** Against the copy that counts now. */
  changes: { path: string; status: 'added' | 'modified' | 'deleted'; patch: string }[];
  /** The entries that would begin to count, and those that would cease to. */
  entries: { setting: string; value: string; change: 'add' | 'remove' }[];
}

export function reviewTrust({ paths }: Caller, { place, overrides }: SandboxTarget): TrustReview {
  const content = readProjectFile(place.workspace);
  const additions = content ? parseProjectFile(content) : {};
  const files = readBuildFiles(paths, loadSettings(paths, overrides, place), place.workspace);
  if (content) files.set(PROJECT_FILE, { kind: 'file', content });

  const trusted = readTrusted(paths, place);
  const earlier = (path: string) => trusted && readTree(join(copyOf(paths, trusted), path)).get('');
  // The copy of a worktree's repository may have files for a build that only the repository asks for.
  const known = Object.keys(trusted?.files ?? {}).filter((path) => path === PROJECT_FILE || trusted?.workspace === place.workspace);
  const changes = [...new Set([...known, ...files.keys()])].sort().flatMap((path): TrustReview['changes'] => {
    const [before, after] = [earlier(path), files.get(path)];
    const status = before ? (after ? 'modified' : 'deleted') : 'added';
    return isSame(before, after) ? [] : [{ path, status, patch: patchBetween(path, before, after) }];
  });
  const had = trusted?.additions ?? {};
  return { files, additions, changes, entries: [...lacking(additions, had, 'add'), ...lacking(had, additions, 'remove')] };
}

/** Stores exactly what was reviewed. Its egress entries apply at once. */
export function saveTrust(caller: Caller, target: SandboxTarget, { files, additions }: TrustReview): Promise<void> {
  return store(caller, target, 'trust', files, { additions });
}

/** Nothing of the workspace counts any more, and lea says no more of its `.lea.yaml` until that changes. */
export function revokeTrust(caller: Caller, target: SandboxTarget): Promise<void> {
  const content = new GitFiles(target.place.workspace).text(PROJECT_FILE);
  return store(caller, target, 'revoke', new Map(), { additions: {}, declined: content && digest('file', content) });
}

async function store({ paths }: Caller, target: SandboxTarget, action: string, files: Tree, rest: Pick<Trusted, 'additions' | 'declined'>) {
  const { workspace } = target.place;
  const digests = digestsOf(files);
  const trusted: Trusted = { version: 1, workspace, ...rest, files: digests, copy: digest(JSON.stringify(digests)) };
  await audit(paths, policyChange(action, PROJECT_FILE, target.files.id));
  await withLock(lockPath(paths, 'settings'), () => {
    const [directory, copy] = [trustDirectory(paths, workspace), copyOf(paths, trusted)];
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    for (const [path, { kind, content }] of files) {
      mkdirSync(native(dirname(join(copy, path))), { recursive: true });
      writeAtomic(join(copy, path), content, { mode: kind === 'program' ? 0o755 : 0o644 });
    }
    writeStored(trustFile(paths, workspace), trusted, { durable: true });
    const isOld = (name: string) => /^[0-9a-f]+$/.test(name) && name !== trusted.copy;
    for (const name of namesIn(directory).filter(isOld)) rmSync(join(directory, name), { recursive: true });
  });
  await applyEverywhere(paths);
}

function lacking(additions: Additions, other: Additions, change: 'add' | 'remove'): TrustReview['entries'] {
  return Object.entries(additions).flatMap(([setting, values]) =>
    values.filter((value) => !other[setting]?.includes(value)).map((value) => ({ setting, value: String(value), change })),
  );
}
