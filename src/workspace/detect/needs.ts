import { lstatSync, opendirSync } from 'node:fs';
import { join } from 'node:path';
import markers from '../../../config/project-markers.json' with { type: 'json' };
import { composeNeeds } from './compose.ts';

const MAX_ENTRIES = 200;
/** A directory's name ends up in the user's settings. */
const PLAIN_NAME = /^\w[\w.-]*$/;
const NOT_PROJECTS = ['node_modules', 'target', 'vendor', 'examples'];

/** What the workspace's root and the directories right under it ask for. Each entry comes once. */
export function detectNeeds(workspace: string): Need[] {
  const directories = ['', ...subdirectories(workspace)];
  const needs = [...directories.flatMap((directory) => markerNeeds(workspace, directory)), ...composeNeeds(workspace)];
  return needs.filter(
    (need, index) =>
      index === needs.findIndex(({ setting, value }) => setting === need.setting && value === need.value),
  );
}

/** Only a marker's name counts, so nothing in it can choose a host or a package. */
function markerNeeds(workspace: string, directory: string): Need[] {
  return markers.flatMap((marker) => {
    const find = (within: string) =>
      marker.files.map((name) => join(within, name)).find((path) => kindOf(join(workspace, path)) === 'file');
    const source = find(directory);
    if (source === undefined) return [];
    const needs: Need[] = [];
    if (marker.toolchain) needs.push({ setting: 'image.toolchains', value: marker.toolchain, source });
    if (marker.preset) needs.push({ setting: 'egress.allow', value: marker.preset, source });
    // The members of a project build into its root.
    if (marker.private && (directory === '' || !find(''))) {
      const value = join(directory, marker.private);
      const isUsable = ['directory', 'absent'].includes(kindOf(join(workspace, value)));
      if (isUsable) needs.push({ setting: 'workspace.private', value, source });
    }
    return needs;
  });
}

function subdirectories(workspace: string): string[] {
  const listing = opendirSync(workspace);
  const names: string[] = [];
  try {
    for (let count = 0; count < MAX_ENTRIES; count++) {
      const entry = listing.readSync();
      if (!entry) break;
      if (entry.isDirectory() && PLAIN_NAME.test(entry.name) && !NOT_PROJECTS.includes(entry.name))
        names.push(entry.name);
    }
  } finally {
    listing.closeSync();
  }
  return names.sort();
}

function kindOf(path: string): 'file' | 'directory' | 'absent' | 'other' {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return 'absent';
    if (stats.isFile()) return 'file';
    return stats.isDirectory() ? 'directory' : 'other';
  } catch {
    return 'other';
  }
}

/** An entry that a project would like in one of the user's lists. */
export interface Need {
  setting: 'image.toolchains' | 'egress.allow' | 'egress.hostPorts' | 'workspace.private';
  value: string;
  /** What in the workspace asks for it. */
  source: string;
}
