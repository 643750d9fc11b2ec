import { join, relative } from 'node:path';
import { lockPath } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import type { Environment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import { pnpmStore } from '../../sandbox/dependencies/host-stores.ts';
import { currentEgress } from '../../sandbox/proxy-policy.ts';
import { refuseIfStopped } from '../../supervision/estop/guard.ts';
import { digest } from '../../system/digest.ts';
import { telling, withLock } from '../../system/lock.ts';
import { impliedPnpm } from '../../workspace/dependencies/pnpm.ts';
import { type Declared, declaredVersions } from '../../workspace/detect/versions.ts';
import { findOwn } from './own.ts';
import { entryOf, note, recall, recallFetched } from './records.ts';
import { satisfies, TOOLS } from './tools.ts';
import { type Context, deciding, type Wanted } from './wanted.ts';

/** For so long a failure is told again and not tried again, unless the settings change. */
const FAILURE_MS = 60 * 60_000;
const OFF = 'declaredVersions: false turns this off';

export interface Provided {
  variables: Environment;
  /** One for each version that cannot be had. */
  warnings: string[];
  /** Those of the store that the variables lead to. */
  entries: string[];
}

/** No directory is needed where the sandbox's own tool will do. */
type Answer = { directories: string[]; entry?: string } | { warning: string };

/** Gets a run the versions that its project declares. Once they are known, it only reads a few small files. */
export async function provideVersions(context: Context): Promise<Provided> {
  const { launch, directory } = context;
  const { workspace } = launch.place;
  const provided: Provided = { variables: {}, warnings: [], entries: [] };
  if (!launch.resolved.settings.declaredVersions || launch.overrides.standIn) return provided;

  const root = launch.view.task?.copy ?? workspace;
  const searchPath: string[] = [];
  let hasOtherNode = false;
  const start = join(root, relative(workspace, directory));
  const store = pnpmStore(context.caller.env, context.caller.paths.home, workspace);
  const implied = impliedPnpm(root, start, launch.view.projects, store);
  for (const declared of deciding([...declaredVersions(root, start), ...implied])) {
    // Another Node brings another npm, which hides the sandbox's own.
    const answer = await provide(context, declared, !(hasOtherNode && declared.tool === 'npm'));
    if ('warning' in answer) provided.warnings.push(answer.warning);
    else if (answer.directories.length > 0) {
      searchPath.unshift(...answer.directories);
      if (answer.entry) provided.entries.push(answer.entry);
      Object.assign(provided.variables, TOOLS.get(declared.tool)?.variables);
      hasOtherNode ||= declared.tool === 'node';
    }
  }
  if (searchPath.length > 0) provided.variables.LEA_VERSIONS_PATH = searchPath.join(':');
  return provided;
}

async function provide(context: Context, declared: Declared, takesOwn: boolean): Promise<Answer> {
  const { caller, launch, backend, signal } = context;
  const { paths, report } = caller;
  if (declared.problem) return { warning: explain(declared, declared.problem, undefined, `Change the file; ${OFF}.`) };
  const entry = entryOf(declared, launch.resolved.settings);
  const inStore = () => {
    const directories = recallFetched(paths, entry)?.directories.map((path) => join(INSIDE.agents, entry, path));
    return directories && { directories, entry };
  };
  const stored = inStore();
  if (stored) return stored;

  const wanted = { declared, entry, takesOwn, own: findOwn(caller, launch, backend, declared) };
  const since = context.triesAgain ? Date.now() : Date.now() - FAILURE_MS;
  const settle = async () => {
    const meanwhile = inStore() ?? otherwiseKnown(context, wanted, since);
    if (meanwhile) return meanwhile;
    try {
      await (await import('./fetch.ts')).fetchVersion(context, wanted);
    } catch (error) {
      signal?.throwIfAborted();
      refuseIfStopped(paths);
      if (!(error instanceof LeaError)) throw error;
      note(paths, 'failed', attemptOf(context, entry), { time: Date.now(), why: error.message, fix: error.fix });
    }
    const lost = () => ({ warning: explain(declared, 'its programs are missing', undefined, 'Run: lea build') });
    return inStore() ?? otherwiseKnown(context, wanted, since) ?? lost();
  };
  const waiting = telling(report, `fetch ${declared.tool} ${declared.version}`);
  return otherwiseKnown(context, wanted, since) ?? withLock(lockPath(paths, entry), settle, waiting);
}

/** The sandbox's own tool, or a failure after `since`. */
function otherwiseKnown(
  context: Context,
  { declared, entry, own, takesOwn }: Wanted,
  since: number,
): Answer | undefined {
  const { paths } = context.caller;
  if (own.directory) return { directories: [own.directory] };
  const release = own.key === undefined || !takesOwn ? undefined : recall(paths, 'own', own.key)?.release;
  if (satisfies(release, declared)) return { directories: [] };
  const failed = recall(paths, 'failed', attemptOf(context, entry));
  if (!failed || failed.time < since) return undefined;
  return {
    warning: explain(
      declared,
      failed.why,
      own.isAbsent ? null : release,
      failed.fix || `To try again, run lea build; ${OFF}.`,
    ),
  };
}

/** Changes with whatever could make a fetch go otherwise. */
function attemptOf({ caller, launch }: Context, entry: string): string {
  const { resolved, choice } = launch;
  const egress = { ...currentEgress(caller.paths, launch, resolved), ownAddresses: [] };
  return `${entry}-${digest(JSON.stringify([resolved.settings, egress, choice]))}`;
}

/** `own` is the version that the sandbox has, null if it has none, and undefined if that is not known. */
function explain({ file, tool, version }: Declared, why: string, own: string | null | undefined, fix: string): string {
  const what = version
    ? `${file} asks for ${tool} ${version}, which cannot be had`
    : `${file} is not used${tool && ` for ${tool}`}`;
  const unknown = `Runs get the sandbox's own ${tool ? `${tool}, if it has one` : 'tools'}.`;
  const instead = own ? `Runs get ${tool} ${own} instead.` : own === null ? `Runs have no ${tool}.` : unknown;
  return `${what}: ${why.replace(/\.$/, '')}. ${instead} ${fix}`;
}
