import { LeaError } from '../errors.ts';
import type { Environment } from '../policy/environment.ts';
import { isWithin } from '../policy/paths.ts';
import { realPath } from '../system/links.ts';
import { type Assignment, parseConfFile } from './conf-file.ts';
import {
  applyLayer,
  type LaunchFlags,
  type Layer,
  type ResolvedSettings,
  resolveLayers,
  type SourceKind,
} from './layers.ts';
import { expandHome, type Paths } from './paths.ts';
import { DEFAULTS } from './schema.ts';
import { readTextFile } from './text-file.ts';
import { treeWith, valueAt } from './tree.ts';
import { projectLayer, readTrusted } from './trusted.ts';
import { variableLayers } from './variables.ts';
import { parseYamlFile, type Section, type YamlFile } from './yaml-file.ts';

/** What a launch adds to the files. It is recorded with the sandbox, so that the files can be applied again later. */
export interface Overrides {
  /** `--config`, in place of config.yaml. */
  configFile?: string | undefined;
  variables: Environment;
  /** Flags that stand for a setting, by the setting's name. */
  flags: Record<string, string>;
  launch?: LaunchFlags | undefined;
  /** For a throwaway sandbox: the workspace whose settings it takes, what it adds to them, and the entry of the agents' store that it may write. */
  standIn?: { place: Place; values: unknown; fills?: string } | undefined;
}

/** What `workspaces` sections are matched against. */
export interface Place {
  workspace: string;
  /** For a linked worktree, the repository that it belongs to. */
  repository?: string | undefined;
  git?: OutsideGit | undefined;
  /** The name of the task, whose sandbox has a copy in the workspace's place. */
  task?: string | undefined;
}

/** Where git keeps the history of a linked worktree or a submodule. */
export interface OutsideGit {
  directory: string;
  /** A worktree's own part of it. */
  entry?: string | undefined;
}

export interface SettingsFiles {
  yaml: YamlFile;
  assignments: Assignment[];
}

/** For a process that lasts. The files are read at every call, and parsed only when they have changed. */
export class SettingsCache {
  #files: { key: string; parsed: SettingsFiles } | undefined;
  #resolved: { key: string; settings: ResolvedSettings } | undefined;

  load(paths: Paths, overrides: Overrides, place: Place): ResolvedSettings {
    const texts = readTexts(paths, overrides.configFile);
    const key = JSON.stringify([paths, overrides.configFile, texts]);
    if (this.#files?.key !== key) {
      this.#files = { key, parsed: readSettingsFiles(paths, overrides.configFile, texts) };
      this.#resolved = undefined;
    }
    const { parsed } = this.#files;
    const directories = parsed.yaml.sections.map((section) => sectionDirectory(section, paths.home));
    const call = JSON.stringify([
      overrides,
      place,
      directories,
      readTrusted(paths, overrides.standIn?.place ?? place)?.additions,
    ]);
    if (this.#resolved?.key !== call)
      this.#resolved = { key: call, settings: loadSettings(paths, overrides, place, parsed) };
    return this.#resolved.settings;
  }
}

function readTexts(paths: Paths, configFile: string | undefined): (string | undefined)[] {
  return [configFile ?? paths.configFile, paths.variablesFile].map(readTextFile);
}

export function readSettingsFiles(
  paths: Paths,
  configFile?: string,
  [text, variables] = readTexts(paths, configFile),
): SettingsFiles {
  if (configFile !== undefined && text === undefined) {
    throw new LeaError(`The settings file ${configFile} does not exist.`, 'Check the path given to --config.');
  }
  const yaml = parseYamlFile(configFile ?? paths.configFile, text ?? '');
  // Every section is checked, wherever lea is called from.
  const general = yaml.sections.length > 0 ? applyLayer(DEFAULTS, yaml.general) : DEFAULTS;
  for (const { layer } of yaml.sections) applyLayer(general, layer);
  return { yaml, assignments: parseConfFile(paths.variablesFile, variables ?? '') };
}

export function loadSettings(
  paths: Paths,
  overrides: Overrides,
  own?: Place,
  { yaml, assignments } = readSettingsFiles(paths, overrides.configFile),
): ResolvedSettings {
  const { standIn } = overrides;
  const place = standIn?.place ?? own;
  const sections = (place ? sectionsFor(yaml.sections, place, paths.home) : []).map(({ layer }) => layer);
  const trusted = place && readTrusted(paths, place);
  const project = trusted ? [projectLayer(trusted.additions)] : [];
  const written = [yaml.general, ...sections, ...globalDenials(yaml.general, sections), ...project];
  const variables: Layer[] = [];
  const assign = (name: string, value: string, kind: SourceKind, label: string) =>
    variables.push(...variableLayers(name, value, kind, label, [...written, ...variables]));
  for (const { name, value, line } of assignments) assign(name, value, 'lea.conf', `${paths.variablesFile}:${line}`);
  for (const [name, value] of Object.entries(overrides.variables)) assign(name, value, 'variable', name);
  // LEA_SHELL is a fallback, as SHELL is elsewhere: a shellPath in the file comes before it.
  const isFallback = ({ values }: Layer) => valueAt(values, ['shellPath']) !== undefined;
  const layers = [
    ...variables.filter(isFallback),
    ...written,
    ...variables.filter((layer) => !isFallback(layer)),
    ...Object.entries(overrides.flags).map(([name, value]) => flagLayer(name, value)),
    ...(standIn ? [{ kind: 'flag', values: standIn.values, locate: () => 'lea doctor' } as const] : []),
  ];
  return resolveLayers(layers, overrides.launch);
}

/** Puts back what sections took out of the general egress.deny, which holds in every workspace. */
function globalDenials(general: Layer, sections: Layer[]): Layer[] {
  const path = ['egress', 'deny'];
  if (sections.every(({ values }) => valueAt(values, path) === undefined)) return [];
  const add = applyLayer(DEFAULTS, general).egress.deny;
  return add.length === 0 ? [] : [{ ...general, values: treeWith(path, { add }) }];
}

/** The sections that apply to a place, the most specific last. */
export function sectionsFor(sections: Section[], place: Place, home: string): Section[] {
  return rankFor(sections, (section) => sectionDirectory(section, home), place);
}

/** The items whose directory applies to a place, the most specific last. */
export function rankFor<T>(items: T[], directoryOf: (item: T) => string, place: Place): T[] {
  const ranked = items.flatMap((item) => {
    const directory = directoryOf(item);
    const rank = directory === place.workspace ? Number.MAX_SAFE_INTEGER : directory.length;
    return appliesTo(directory, place) ? { item, rank } : [];
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
}

export function appliesTo(directory: string, place: Place): boolean {
  return [place.workspace, place.repository].some((path) => path && isWithin(path, directory));
}

export function sectionDirectory(section: Section, home: string): string {
  return realPath(expandHome(section.directory, home));
}

function flagLayer(name: string, value: string): Layer {
  const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  return {
    kind: 'flag',
    values: treeWith(name.split('.'), value),
    locate: () => (name === 'egress.unknown' ? '--ask' : flag),
  };
}
