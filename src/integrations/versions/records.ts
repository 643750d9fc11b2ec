import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { agentStore, type Paths } from '../../config/paths.ts';
import type { Settings } from '../../config/schema.ts';
import { digest } from '../../system/digest.ts';
import { readReplaceable, writeStored } from '../../system/files.ts';
import type { Declared } from '../../workspace/detect/versions.ts';
import { TOOLS } from './tools.ts';

/* What lea has found out about versions, so that a launch need ask no sandbox. All of it can be found out again. */

export const TOOL_PREFIX = 'tool-';

const version = z.literal(1);
const SCHEMAS = {
  /** Written once the sandbox that fetched it is gone. `directories` hold its programs, and are relative to its entry. */
  fetched: z.object({ version, release: z.string(), directories: z.array(z.string()) }),
  /** What the image or the host has of a tool. */
  own: z.object({ version, release: z.string().nullable() }),
  failed: z.object({ version, time: z.number(), why: z.string(), fix: z.string() }),
};

type Kind = keyof typeof SCHEMAS;
export type Noted<Of extends Kind> = Omit<z.infer<(typeof SCHEMAS)[Of]>, 'version'>;

export function recall<Of extends Kind>(paths: Paths, kind: Of, key: string): Noted<Of> | undefined {
  return readReplaceable<unknown>(fileOf(paths, kind, key), SCHEMAS[kind]) as Noted<Of> | undefined;
}

export function note<Of extends Kind>(paths: Paths, kind: Of, key: string, value: Noted<Of>): void {
  const file = fileOf(paths, kind, key);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeStored(file, { version: 1, ...value });
}

export function recallFetched(paths: Paths, entry: string): Noted<'fetched'> | undefined {
  const fetched = recall(paths, 'fetched', entry);
  const isThere = (directory: string) => existsSync(join(agentStore(paths), entry, directory));
  return fetched?.directories.every(isThere) ? fetched : undefined;
}

/** A declaration's place in the store. What came from one workspace's mirror is not for those that have another. */
export function entryOf({ tool, version, hash, components, targets }: Declared, { registries, env }: Settings): string {
  const mirrors = [registries.npm.default, Object.entries(env.set).filter(([name]) => /^(MISE|RUSTUP)_/.test(name))];
  const key = digest(JSON.stringify([tool, version, hash, components, targets, mirrors, process.arch]));
  // Every sandbox can list the store, so the name has none of a project's words.
  return `${TOOL_PREFIX}${TOOLS.has(tool) ? `${tool}-` : ''}${key}`;
}

function fileOf(paths: Paths, kind: Kind, key: string): string {
  return join(paths.state, 'versions', kind, `${key}.json`);
}
