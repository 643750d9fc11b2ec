import { lstatSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { ResolvedSettings } from '../config/layers.ts';
import type { OutsideGit, Place } from '../config/load.ts';
import { expandHome } from '../config/paths.ts';
import { LeaError, messageOf } from '../errors.ts';
import {
  type FamilyDirectory,
  findFamilyDirectory,
  makeFamilyDirectory,
} from '../integrations/lock-family/directory.ts';
import { isWithin } from '../policy/paths.ts';
import { digest } from '../system/digest.ts';
import { ifPresent, readReplaceable, readStored, writeAtomic, writeStored } from '../system/files.ts';
import { realPath } from '../system/links.ts';
import { gitMounts, outsideGitOf } from '../workspace/git/worktree.ts';
import { type Mount, samePath } from '../workspace/mounts/arrange.ts';
import { findHidden, type Hiding, type Tracked } from '../workspace/mounts/hidden.ts';
import { type ListedMount, parseMount } from '../workspace/mounts/listed.ts';
import { findPrivate, requirePlainDirectory } from '../workspace/mounts/private.ts';
import type { SandboxFiles } from './identity.ts';
import { findReadOnly, type ReadOnly, scopeOf } from './read-only.ts';

export const ENV = '.env';

/** How what a sandbox sees differs from the workspace as it is on the host. */
export interface View extends Hiding {
  workspace: string;
  /** The user's own mounts, each with its links resolved. */
  listed: (ListedMount & { real: string })[];
  git: Mount[];
  private: string[];
  /** What no snapshot holds, and no run may therefore change. */
  readOnly: ReadOnly;
  envFile: string | undefined;
  lockFamily: FamilyDirectory | undefined;
  /** What each hidden file holds inside. An empty file, unlike an error, is something that every dotenv loader takes. */
  masks: { name: string; content: Buffer }[];
}

const trackedSchema = z.object({ version: z.literal(1), tracked: z.record(z.string(), z.array(z.string())) });

/** Looks, and changes nothing. */
export function surveyView(resolved: ResolvedSettings, place: Place, files: SandboxFiles, home: string): View {
  const { workspace } = place;
  const settings = resolved.settings.workspace;
  const own = findPrivate(workspace, settings.private, resolved.sourceOf('workspace.private').kind === 'default');
  const envFile = settings.envFile === null ? undefined : expandHome(settings.envFile, home);
  const patterns = [...settings.hide, ...(envFile ? [ENV] : [])].filter(
    (pattern) => !own.some((directory) => isWithin(pattern, directory)),
  );
  const hiding = findHidden(workspace, patterns, readTracked(files));
  const listed = [...settings.mounts, ...(resolved.launch.mounts ?? [])].map((text) => parseMount(text, '/', home));
  return {
    ...hiding,
    workspace,
    listed: listed.map((mount) => ({
      ...mount,
      real: realPath(mount.path),
      writable: mount.writable && resolved.settings.autonomy !== 'read-only',
    })),
    git: place.git && isStill(place.git, outsideGitOf(workspace)) ? gitMounts(place.git) : [],
    private: own,
    readOnly: findReadOnly(files, { workspace, private: own, hidden: hiding.hidden }, scopeOf(settings)),
    envFile,
    lockFamily: findFamilyDirectory(workspace, resolved.settings.locks.length > 0),
    masks: hiding.hidden.map((name) => ({
      name,
      content: name === ENV && envFile ? readEnvFile(envFile) : Buffer.alloc(0),
    })),
  };
}

/** What is mounted beside and over the workspace. */
export function viewMounts(view: View, files: SandboxFiles): Mount[] {
  const over = (name: string, source: string, writable: boolean) => ({
    source,
    target: join(view.workspace, name),
    writable,
  });
  return [
    ...view.git,
    ...view.listed.map(({ real, writable }) => samePath(real, writable)),
    ...view.private.map((name) => over(name, privateSource(files, name), true)),
    ...view.masks.map(({ name, content }) => over(name, maskSource(files, content), false)),
  ];
}

/** Makes what the mounts need. The caller holds the lock. */
export function prepareView(view: View, files: SandboxFiles): void {
  const stored = { version: 1, tracked: view.tracked };
  if (!isDeepStrictEqual(readTracked(files), view.tracked)) writeStored(files.tracked, stored, { durable: true });
  makeFamilyDirectory(view.lockFamily);
  for (const name of view.private) {
    requirePlainDirectory(view.workspace, name);
    // An engine would make the mount point as root. git does not list an empty directory.
    for (const path of [privateSource(files, name), join(view.workspace, name)]) mkdirSync(path, { recursive: true });
  }
  for (const { content } of view.masks) {
    const source = maskSource(files, content);
    const kept = ifPresent(() => readFileSync(source));
    if (kept?.equals(content)) continue;
    mkdirSync(dirname(source), { recursive: true, mode: 0o700 });
    // A damaged one is mended in place, since a warm sandbox has that very file mounted.
    if (kept) writeFileSync(source, content);
    else writeAtomic(source, content, { mode: 0o644 });
  }
}

/** The host's directories, beside the workspace, that the sandbox can write. */
export function writableBeside({ git, listed }: View): string[] {
  return [
    ...git.slice(0, 1).map(({ source }) => source),
    ...listed.flatMap(({ real, writable }) => (writable ? real : [])),
  ];
}

/** The files that the last launch's settings would hide now. */
export function hiddenNow(workspace: string, files: SandboxFiles): string[] {
  const tracked = readReplaceable(files.tracked, trackedSchema)?.tracked ?? {};
  return findHidden(workspace, Object.keys(tracked), tracked).hidden;
}

export function readOnlyPaths({ workspace, readOnly }: View): string[] {
  return readOnly.map(({ path }) => join(workspace, path));
}

function isStill(first: OutsideGit, now: OutsideGit | undefined): boolean {
  return first.directory === now?.directory && first.entry === now.entry;
}

function readTracked(files: SandboxFiles): Tracked {
  const fix = 'Check that git tracks no file with secrets, then delete it.';
  return readStored(files.tracked, trackedSchema, fix)?.tracked ?? {};
}

function readEnvFile(path: string): Buffer {
  try {
    if (!lstatSync(realPath(path)).isFile()) throw new Error('it is not a file');
    return readFileSync(path);
  } catch (error) {
    throw new LeaError(`${path} cannot be read: ${messageOf(error)}.`, 'Correct workspace.envFile.');
  }
}

function privateSource(files: SandboxFiles, name: string): string {
  return join(files.private, encodeURIComponent(name));
}

/** Named by its content, so that a change makes another plan. */
function maskSource(files: SandboxFiles, content: Buffer): string {
  return join(files.masks, digest(content));
}
