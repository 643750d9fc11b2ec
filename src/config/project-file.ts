import { LeaError } from '../errors.ts';
import { parseEntry } from '../policy/entries.ts';
import { isAddress } from '../policy/hosts.ts';
import { parseRule } from '../policy/request-rules.ts';
import { breadthOf } from './breadth.ts';
import { editLists, editsFor } from './edit-list.ts';
import { presetHosts } from './entries.ts';
import { applyLayer, type Layer } from './layers.ts';
import { DEFAULTS } from './schema.ts';
import { decodeText, withLineEndsOf } from './text-file.ts';
import { isTree, leaves, type Tree, valueAt } from './tree.ts';
import { type Additions, PROJECT_FILE } from './trusted.ts';
import { amended, normalEntry, writtenList } from './written-list.ts';
import { CORRECT_IT } from './yaml-document.ts';
import { parseYamlFile } from './yaml-file.ts';

/* `.lea.yaml`: the part of the settings that a team can share. Whoever can write the workspace has written it. */

const HEADING = "# lea's settings for this project. They count once you have run: lea trust\n";
const CORRECT_AND_TRUST = 'Correct it, then run: lea trust';
/** Few enough that the user reads them all. */
const MAX_ENTRIES = 200;

const noException = (entry: string) => (entry.startsWith('!') ? 'it cannot make an exception' : undefined);
/** It would read as less than it opens. */
const noPath = (entry: string) =>
  /:\/\/[^/?#]*(\/.|[?#])/.test(entry) ? 'it opens the whole host, so name that alone' : undefined;

/** The lists that it can add to, each with what is wrong with an entry that the settings themselves would take. */
const SHARED: Record<string, (entry: string) => string | undefined> = {
  'egress.allow': (entry) => (presetHosts(entry) ? undefined : (hostProblem(parseEntry(entry)?.host) ?? noPath(entry))),
  'egress.rules': (entry) => hostProblem(parseRule(entry)?.host),
  'egress.deny': () => undefined,
  'image.toolchains': () => undefined,
  'image.packages': () => undefined,
  'workspace.hide': noException,
  'workspace.hold': noException,
  publish: () => undefined,
};

export function isShared(setting: string): boolean {
  return Object.hasOwn(SHARED, setting);
}

/** Refuses the whole file for one line that it may not have. */
export function parseProjectFile(bytes: Buffer): Additions {
  try {
    const { general, content } = parseYamlFile(PROJECT_FILE, decodeText(PROJECT_FILE, bytes));
    if (valueAt(content, ['workspaces']) !== undefined) throw notShared(general, 'workspaces');
    applyLayer(DEFAULTS, general);
    return additionsOf(general);
  } catch (error) {
    if (!(error instanceof LeaError)) throw error;
    throw new LeaError(error.message, error.fix.replace(CORRECT_IT, CORRECT_AND_TRUST));
  }
}

/** The file's text with more entries. Its comments, its layout and its line ends stay. */
export function withAdditions(bytes: Buffer | undefined, additions: Additions): string {
  const yaml = parseYamlFile(PROJECT_FILE, bytes ? decodeText(PROJECT_FILE, bytes) : HEADING);
  const edits = Object.entries(additions).flatMap(([setting, entries]) => {
    const value = valueAt(yaml.general.values, setting.split('.'));
    const change = { add: entries.map((entry) => normalEntry(setting, entry)), remove: [] };
    return editsFor([], setting, value, amended(writtenList(setting, value) ?? [], [], change));
  });
  return withLineEndsOf(PROJECT_FILE, bytes, editLists(yaml, edits));
}

function additionsOf(layer: Layer): Additions {
  const additions: Additions = {};
  for (const [key, value] of leaves(layer.values as Tree)) {
    if (value === null || isTree(value)) continue;
    const setting = key.replace(/\.add$/, '');
    if (!isShared(setting) || !Array.isArray(value)) throw notShared(layer, key);
    for (const entry of value) {
      const problem = SHARED[setting]?.(String(entry));
      if (!problem) continue;
      const fix = 'Take it out. Whoever needs it can put it in their own settings: lea config edit';
      throw new LeaError(`${layer.locate(key.split('.'))}: ${setting}: ${JSON.stringify(entry)}: ${problem}.`, fix);
    }
    if (value.length > 0) additions[setting] = value;
  }
  if (Object.values(additions).flat().length <= MAX_ENTRIES) return additions;
  throw new LeaError(`${PROJECT_FILE} has more than ${MAX_ENTRIES} entries.`, 'Shorten its lists.');
}

function notShared(layer: Layer, key: string): LeaError {
  return new LeaError(
    `${layer.locate(key.split('.'))}: a project cannot set ${key}.`,
    `Take it out. ${PROJECT_FILE} can only add to: ${Object.keys(SHARED).join(', ')}.`,
  );
}

function hostProblem(host = ''): string | undefined {
  if (isAddress(host) || host === 'localhost') return 'a project can name only public hosts';
  const breadth = breadthOf(host);
  return breadth === 'everything' || breadth === 'suffix' ? "it would open anybody's hosts" : undefined;
}
