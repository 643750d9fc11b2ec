import { type Decision, decideDeny, decideRemoveRules, type Outcome } from '../../config/list-changes.ts';
import type { Listed } from '../../config/list-edits.ts';
import type { View } from '../../config/list-views.ts';
import { LIST_NAMES, type Lists, listsIn, normalForm } from '../../config/lists.ts';
import { loadSettings, type Overrides, type Place, readSettingsFiles, type SettingsFiles } from '../../config/load.ts';
import { lockPath, type Paths } from '../../config/paths.ts';
import { effectsOfAdding, effectsOfRemoving } from '../../config/rule-changes.ts';
import { readSavedLists, writeSavedLists } from '../../config/saved-lists.ts';
import { variableOf } from '../../config/variables.ts';
import { checkExposure } from '../../sandbox/exposure.ts';
import { startOf } from '../../sandbox/proxy-policy.ts';
import { knownSandboxes } from '../../sandbox/record.ts';
import { type Caller, findOverrides, findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { realPath } from '../../system/links.ts';
import { withLock } from '../../system/lock.ts';
import { auditOrWarn, policyChange } from '../audit/record.ts';

export interface ChangeOptions extends SandboxOptions {
  here?: boolean | undefined;
  expires?: number | undefined;
}

export interface Change {
  outcomes: Outcome[];
  /** The one workspace that it holds for. */
  workspace: string | undefined;
  /** The settings files that were edited. */
  files: string[];
  /** What will keep the change from some sandboxes, or what else it does. */
  caveats: string[];
}

interface Running extends View {
  id: string;
  place: Place;
  overrides: Overrides;
}

/** Decides on a change and saves it. Running sandboxes have yet to be refreshed. */
export function saveChange(caller: Caller, decide: Decision, items: Listed[], options: ChangeOptions): Promise<Change> {
  const { paths } = caller;
  const target = options.here ? findTarget(caller, options) : undefined;
  const overrides = findOverrides(caller, options);
  // A section for the home directory, say, would reach every project in it.
  if (target) checkExposure(caller, target);
  const here = target?.place;

  return withLock(lockPath(paths, 'settings'), async () => {
    const read = readSettingsFiles(paths, overrides.configFile);
    const before = readSavedLists(paths, read, Date.now());
    const all = runningSandboxes(paths, read);
    const running = all.filter(({ place }) => !here || place.workspace === here.workspace);
    const variables = fixedLists(paths, read, overrides, here);
    const reach = { here, expires: options.expires, running, variables };

    const extras = before.extras.filter(({ start }) => !start || all.some((sandbox) => sandbox.start === start));
    const { saved, outcomes } = decide({ ...before, extras }, items, reach);
    const files = writeSavedLists(paths, read, before, saved);
    const verb = decide === decideDeny || decide === decideRemoveRules ? 'deny' : 'allow';
    const until = options.expires === undefined ? '' : ` until ${new Date(options.expires).toISOString()}`;
    const events = outcomes
      .filter(({ changed }) => changed)
      .map(({ list, entry }) => policyChange(`${verb} ${entry}${until}`, `egress.${list}`, target?.files.id));
    if (events.length > 0) await auditOrWarn(caller, events);
    const hiding = options.expires === undefined ? hidingVariables(items, [{ overrides }, ...running]) : [];
    const closed = running.filter((sandbox) => sandbox.overrides.launch?.modelOnly);
    const caveats = [
      ...(verb === 'allow' ? effectsOfAdding : effectsOfRemoving)(before, saved, items, reach),
      ...hiding.map((name) => `${name} hides the saved list from every later launch that has it set`),
      ...closed.map(({ id }) => `${id} was started with --model-only, so it reaches nothing but the model`),
    ];
    return { outcomes, workspace: here?.workspace, files, caveats };
  });
}

function runningSandboxes(paths: Paths, read: SettingsFiles): Running[] {
  return knownSandboxes(paths).flatMap(({ files, record: { place, overrides } }) => {
    const start = startOf(files, overrides);
    if (start === undefined) return [];
    const fixed = fixedListsOrNone(paths, read, overrides, place);
    const added = overrides.launch?.allow.map((entry) => normalForm('allow', entry)) ?? [];
    return { id: files.id, place, overrides, start, fixed, added };
  });
}

/** The lists of a launch that an edit of the files that were `read` does not reach. */
function fixedLists(paths: Paths, read: SettingsFiles, overrides: Overrides, place: Place | undefined): Lists {
  const hasOtherFile = realPath(overrides.configFile ?? paths.configFile) !== realPath(read.yaml.path);
  const { settings, sourceOf } = loadSettings(paths, overrides, place, hasOtherFile ? undefined : read);
  const fixed = LIST_NAMES.filter((list) => {
    const { kind } = sourceOf(`egress.${list}`);
    return kind === 'variable' || (hasOtherFile && kind !== 'lea.conf');
  });
  return listsIn({ egress: Object.fromEntries(fixed.map((list) => [list, settings.egress[list]])) });
}

/** One sandbox's broken settings must not keep a change from the others. The refresh names that sandbox. */
function fixedListsOrNone(...launch: Parameters<typeof fixedLists>): Lists {
  try {
    return fixedLists(...launch);
  } catch {
    return {};
  }
}

function hidingVariables(items: Listed[], launches: { overrides: Overrides }[]): string[] {
  const names = [...new Set(items.map(({ list }) => list))].flatMap((list) => variableOf(`egress.${list}`) ?? []);
  return names.filter((name) => launches.some(({ overrides }) => name in overrides.variables));
}
