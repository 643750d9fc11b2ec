import { dirname, resolve } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { digest } from '../../system/digest.ts';
import type { Trait } from './kinds.ts';
import { holdsRiskyFiles, kindOf } from './kinds.ts';

/** A file larger than this is reported without being read. */
export const MAX_JUDGED_BYTES = 1 << 20;

export type FileState =
  | { kind: 'file'; content: Buffer | string; mode: number }
  /** Too large, or not readable. `stamp` differs whenever the content may. */
  | { kind: 'unread'; stamp: string }
  /** `leadsTo` is where it ends once every link on the way is followed, if that is known. */
  | { kind: 'link'; target: string; leadsTo?: string };

export interface Risk {
  path: string;
  what: string;
  why: string;
}

const PYTHON = /(^|\/)bin\/(python|pypy)[\d.]*t?$/;
/** Stands in for a workspace whose place is not given. No link can name it. */
const NOWHERE = '/\0';

/** Whether a file with this workspace-relative name can be risky. A link can be, whatever its name. */
export function mayBeRisky(path: string): boolean {
  return kindOf(path) !== undefined;
}

/** What is risky about a path now and was not before. Without `workspace`, every absolute link leads out. */
export function risksOf(
  path: string,
  before: FileState | undefined,
  after: FileState | undefined,
  workspace = NOWHERE,
): Risk[] {
  const known = new Set(traitsOf(path, before, workspace).map(({ substance }) => substance));
  return traitsOf(path, after, workspace)
    .filter(({ substance }) => !known.has(substance))
    .map(({ what, why }) => ({ path, what, why }));
}

export function traitsOf(path: string, state: FileState | undefined, workspace: string): Trait[] {
  if (state?.kind === 'link') return linkTraits(path, state.target, state.leadsTo, workspace);
  const kind = kindOf(path);
  if (!state || !kind) return [];
  const { what, why, parts } = kind;
  const unread = (substance: string) => [{ substance, what: `${what} that lea could not read`, why }];
  if (state.kind === 'unread') return unread(state.stamp);
  if (Buffer.byteLength(state.content) > MAX_JUDGED_BYTES) return unread(digest(state.content));
  // A hook that was switched off comes to life with its executable bit.
  return (
    parts?.(state.content.toString()) ?? [{ substance: digest(state.content, `${state.mode & 0o100}`), what, why }]
  );
}

function linkTraits(path: string, target: string, leadsTo: string | undefined, workspace: string): Trait[] {
  const end = leadsTo ?? resolve(workspace, dirname(path), target);
  const substance = `link ${target}`;
  const kind = kindOf(path);
  // Every virtual environment has such a link.
  if (!isWithin(end, workspace) && !(PYTHON.test(path) && PYTHON.test(end))) {
    const why = kind?.why ?? 'a program on the host that follows it reads or writes your other files';
    return [{ substance: `outward ${substance}`, what: `link out of the workspace, to ${target}`, why }];
  }
  // Packages have commands and directories with such names as `config`.
  if (/(^|\/)node_modules\/(?!.*\.git(\/|$))/i.test(path)) return [];
  if (kind) return [{ substance, what: `${kind.what}, as a link to ${target}`, why: kind.why }];
  const why = 'hooks or settings are taken from where it points';
  return holdsRiskyFiles(path) ? [{ substance, what: `link to ${target}`, why }] : [];
}
