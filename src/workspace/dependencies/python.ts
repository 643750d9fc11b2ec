import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { childOf } from '../../system/names.ts';
import { readAdvice } from '../../system/pinned.ts';
import { statusAt } from '../listing.ts';
import type { Project } from './projects.ts';

const NAMES = ['.venv', 'venv'];
const MARKERS = ['pyproject.toml', 'requirements.txt', 'uv.lock'];
const MAX_BYTES = 16 * 1024;

/** A virtual environment. It names its interpreter by path, and holds packages for that version alone. */
export interface PythonEnvironment {
  /** From the workspace's root. */
  path: string;
  /** The directory of its interpreter. A run may have chosen it. */
  home: string;
  /** Such as `3.13`. */
  version: string;
}

/** The root, which may have gained a project since it was listed, and the nested projects in Python. */
export function pythonDirectories(nested: Project[]): string[] {
  const isPython = ({ markers }: Project) => markers.some((name) => MARKERS.includes(name));
  return ['', ...nested.filter(isPython).map(({ directory }) => directory)];
}

export function environmentsIn(workspace: string, directory: string): PythonEnvironment[] {
  return NAMES.map((name) => childOf(directory, name)).flatMap((path) => {
    if (!statusAt(join(workspace, path))?.isDirectory()) return [];
    const text = readAdvice(workspace, `${path}/pyvenv.cfg`, MAX_BYTES).toString();
    const home = /^home *= *(.+)$/m.exec(text)?.[1];
    const version = /^version(?:_info)? *= *(\d+\.\d+)/m.exec(text)?.[1];
    return home && version && isAbsolute(home) ? { path, home, version } : [];
  });
}

/** Undefined if the host lacks it, as when the environment was made in a sandbox. */
export function hostInterpreter({ home, version }: PythonEnvironment): string | undefined {
  return [`python${version}`, `python${version}t`, `pypy${version}`].map((name) => join(home, name)).find(existsSync);
}
