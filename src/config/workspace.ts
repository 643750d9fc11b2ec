import * as z from 'zod';
import GUARDED from '../../config/guarded-files.json' with { type: 'json' };
import { agentPaths, agentWorktrees } from './shipped-agents.ts';

const isInner = (path: string) => path.split('/').every((part) => !['', '.', '..', '.git'].includes(part));
const innerPath = z.string().refine(isInner, 'expected a path in the workspace, like api/.env, and outside .git');
const pattern = z
  .string()
  .overwrite((text) => text.replace(/^(!?)(.*)/s, (_all, sign, path) => sign + barePath(path)))
  .refine(
    (text) => isInner(text.replace(/^!/, '')),
    'expected a path or a pattern in the workspace, like api/.env or **/*.pem, and outside .git',
  );
const hostPath = z.string().regex(/^~?\//, 'expected a path that starts with / or ~/');

/** Without the `./` and the last `/` that people type for a directory. */
export const barePath = (path: string) => path.replace(/^\.\/|\/$/g, '');

/** A size as settings give it, such as `512m` or `8 GiB`. */
export const SIZE = /^\d*\.?\d+ ?[mgt](i?b)?$/i;
const UNITS = 'mgt';

export function toBytes(size: string): number {
  return Number.parseFloat(size) * 1024 ** (2 + UNITS.indexOf(size.toLowerCase().replace(/[^mgt]/g, '')));
}

const SIZE_EXPECTED = 'expected a size like 2g or 500m';

export const workspaceSchema = z.strictObject({
  hide: z.array(pattern),
  hold: z.array(pattern),
  envFile: hostPath.nullable(),
  private: z.array(innerPath.refine((path) => !path.includes('*'), 'expected a path without *')),
  mounts: z.array(hostPath),
  scratch: z.array(
    z
      .string()
      .refine(
        (path) => isInner(barePath(path)) && !path.includes('*'),
        'expected a path in the workspace, like data/cache, without * and outside .git',
      ),
  ),
  snapshotLimit: z.string(SIZE_EXPECTED).regex(SIZE, SIZE_EXPECTED),
});

export type WorkspaceSettings = z.infer<typeof workspaceSchema>;

/** Directories of built code, each with the files that mark a project which has it. */
export const BUILD_DIRECTORIES: Readonly<Record<string, string[]>> = {
  node_modules: ['package.json'],
  '.venv': ['pyproject.toml', 'requirements.txt'],
  target: ['Cargo.toml'],
};

const anywhere = (path: string) => `**/${path}`;

export const WORKSPACE_DEFAULTS: WorkspaceSettings = {
  hide: [...GUARDED.hide, ...agentPaths('secrets').map(anywhere)],
  hold: [
    ...GUARDED.hold,
    ...[...agentPaths('directories'), ...agentPaths('files')].map(anywhere),
    ...agentWorktrees().map((path) => `!${anywhere(path)}`),
  ],
  envFile: null,
  // The sandbox is Linux, and what is built for it does not run on another host.
  private: process.platform === 'linux' ? [] : Object.keys(BUILD_DIRECTORIES),
  mounts: [],
  scratch: [],
  snapshotLimit: '2g',
};
