import { existsSync } from 'node:fs';
import * as z from 'zod';
import type { Host } from '../backends/backend.ts';
import { BACKEND_NAMES } from '../config/names.ts';
import type { Paths } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { damageTo, namesIn, readWithSpare, writeWithSpare } from '../system/files.ts';
import { type SandboxFiles, sandboxesDirectory, sandboxFiles } from './identity.ts';
import type { Launch } from './resolve.ts';
import { writableBeside } from './view.ts';

const strings = z.record(z.string(), z.string());

const placeSchema = z.object({
  workspace: z.string(),
  repository: z.string().optional(),
  git: z.object({ directory: z.string(), entry: z.string().optional() }).optional(),
  task: z.string().optional(),
});

const recordSchema = z.object({
  version: z.literal(1),
  place: placeSchema,
  backend: z.object({ name: z.enum(BACKEND_NAMES), endpoint: z.string() }),
  overrides: z.object({
    configFile: z.string().optional(),
    variables: strings,
    flags: strings,
    standIn: z.object({ place: placeSchema, values: z.unknown() }).optional(),
    launch: z
      .object({
        allow: z.array(z.string()),
        modelOnly: z.boolean(),
        provider: z.string().optional(),
        baseUrl: z.string().optional(),
        mounts: z.array(z.string()).optional(),
      })
      .optional(),
  }),
  /** What it has been able to write beside its workspace, at this launch or an earlier one. */
  writable: z.array(z.string()).optional(),
});

/** How a sandbox was launched. It holds no secret. */
export type SandboxRecord = z.infer<typeof recordSchema>;

export function readRecord(files: SandboxFiles): SandboxRecord | undefined {
  return readWithSpare(files.record, recordSchema);
}

/** Without its record lea would take the workspace's word for its repository, and a sandbox has written there. */
export function refuseLostRecord(files: SandboxFiles): void {
  if (readRecord(files) || !existsSync(files.record)) return;
  const fix = `Check that the workspace's .git is as you left it, then run: lea rm ${files.id}\nIts home and snapshots stay.`;
  throw damageTo(files.record, fix);
}

/** The host's directories whose content a sandbox may have chosen. */
export function writableBy({ place, writable = [] }: SandboxRecord): string[] {
  return [place.workspace, ...writable];
}

/** All that a sandbox can write, or once could, with what this launch adds. */
export function everWritable(paths: Paths, { place, view }: Launch): string[] {
  const others = knownSandboxes(paths).flatMap(({ record }) => writableBy(record));
  return [paths.state, place.workspace, ...writableBeside(view), ...others];
}

/** For a backend that is opened outside a launch, and may run a program that the user's files name. */
export function withWritable({ env, paths, report }: Host, ...more: string[]): Host {
  const known = () => knownSandboxes(paths).flatMap(({ record }) => writableBy(record));
  return { env, paths, report, writable: () => [paths.state, ...more, ...known()] };
}

export function recordLaunch({ files, place, choice, overrides, view }: Launch): void {
  const writable = [...new Set([...(readRecord(files)?.writable ?? []), ...writableBeside(view)])];
  const record: SandboxRecord = { version: 1, place, backend: choice, overrides, writable };
  writeWithSpare(files.record, record, { durable: true });
}

/** Every sandbox that lea has files of, including those that `lea rm` has left a home or a log of. */
export function allSandboxFiles(paths: Paths): SandboxFiles[] {
  return namesIn(sandboxesDirectory(paths))
    .sort()
    .map((id) => sandboxFiles(paths, id));
}

export function knownSandboxes(paths: Paths): { files: SandboxFiles; record: SandboxRecord }[] {
  return allSandboxFiles(paths).flatMap((files) => {
    const record = readRecord(files);
    return record ? { files, record } : [];
  });
}

/** For a name that the user gave. */
export function recordOf(paths: Paths, id: string): { files: SandboxFiles; record: SandboxRecord } {
  const found = knownSandboxes(paths).find(({ files }) => files.id === id);
  if (!found) throw new LeaError(`There is no sandbox named ${id}.`, 'List them with: lea ls');
  return found;
}
