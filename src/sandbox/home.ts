import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Place } from '../config/load.ts';
import type { Paths } from '../config/paths.ts';
import { agentPaths, SHIPPED_AGENTS } from '../config/shipped-agents.ts';
import { some } from '../policy/text.ts';
import { namesIn } from '../system/files.ts';
import { parentOf } from '../system/names.ts';
import { GitFiles } from '../workspace/git/files.ts';
import { copyAll, removeCopy } from '../workspace/tasks/copy.ts';
import { type HomeFiles, homeFiles, workspaceHome } from './identity.ts';
import { leaveHomes } from './lifecycle.ts';
import { knownSandboxes } from './record.ts';
import type { Launch } from './resolve.ts';
import type { Caller } from './target.ts';

/* A task's home starts as a copy of its workspace's, and a worktree's as one of its repository's. Nothing goes back. */

/** Downloads that can be had again, and conversations, which are not to be continued elsewhere. */
const NOT_COPIED = new Set([
  ...['.npm', '.cache/pip', '.cache/uv', '.cache/go-build', '.cache/yarn', '.local/share/containers'],
  ...agentPaths('history'),
]);
/** These hold only tokens, of which the proxy asks whose they are. Other agents' can name a program to run. */
const PLAIN_LOGINS = [...SHIPPED_AGENTS.claude.logins, ...SHIPPED_AGENTS.codex.logins];

/** Makes a sandbox's home, unless it is there. The caller holds a lock that keeps others from doing so. */
export async function ensureHome(caller: Caller, { place, files }: Launch): Promise<void> {
  if (existsSync(files.home)) return;
  const source = workspaceHome(caller.paths, place);
  const isCopy = source.home !== files.home;
  if (isCopy && existsSync(join(source.claims, files.id))) return splitHome(caller, files.id, source, files);
  const draft = emptyDraft(files);
  if (isCopy) {
    // Yarn runs packages straight from its store.
    await replace(join(source.stores, 'yarn'), join(files.stores, 'yarn'));
    if (place.task === undefined) await replace(source.accounts, files.accounts);
    await copyAll(source.home, draft, (path) => (NOT_COPIED.has(path) ? 'skip' : 'take'));
  }
  takeLogins(new GitFiles(draft), homesOfRepository(caller.paths, place));
  renameSync(draft, files.home);
}

/** lea 0.1 stored one home for all a repository's worktrees. Each that has used it gets the whole of it. */
async function splitHome({ env, paths, report }: Caller, id: string, shared: HomeFiles, own: HomeFiles): Promise<void> {
  const [from, to] = [dirname(shared.home), dirname(own.home)];
  const draft = emptyDraft(own);
  const unread = await copyAll(shared.home, draft);
  const others = namesIn(from).filter((name) => ![shared.home, shared.claims].some((path) => basename(path) === name));
  for (const name of others) await replace(join(from, name), join(to, name));
  renameSync(draft, own.home);
  if (unread.length > 0) report.warn(`cannot be read, so it stays in ${shared.home}: ${some(unread)}`);
  else leaveHomes({ env, paths, report: { ...report, note() {} } }, id);
}

function emptyDraft({ home }: HomeFiles): string {
  const draft = `${home}.draft`;
  removeCopy(draft);
  mkdirSync(draft, { recursive: true, mode: 0o700 });
  return draft;
}

async function replace(source: string, target: string): Promise<void> {
  removeCopy(target);
  await copyAll(source, target);
}

function homesOfRepository(paths: Paths, place: Place): GitFiles[] {
  const rootOf = ({ repository, workspace }: Place) => repository ?? workspace;
  return knownSandboxes(paths)
    .filter(({ record }) => record.place.task === undefined && rootOf(record.place) === rootOf(place))
    .map(({ files }) => new GitFiles(homeFiles(paths, files.id).home));
}

/** Whoever works only in worktrees logs in once too. */
function takeLogins(home: GitFiles, others: GitFiles[]): void {
  for (const path of PLAIN_LOGINS) {
    if (home.kind(path) || (home.kind(parentOf(path)) ?? 'directory') !== 'directory') continue;
    const written = (other: GitFiles) => Number(other.stats(path)?.mtimeMs ?? 0);
    const [login] = others.toSorted((a, b) => written(b) - written(a)).flatMap((other) => other.text(path) ?? []);
    if (login) home.write(path, login);
  }
}
