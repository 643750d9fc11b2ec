import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { agentStore, type Paths } from '../../config/paths.ts';
import { homeFiles, homesDirectory, type SandboxFiles, sandboxId } from '../../sandbox/identity.ts';
import { allSandboxFiles, knownSandboxes, readRecord } from '../../sandbox/record.ts';
import type { Caller } from '../../sandbox/target.ts';
import { namesIn } from '../../system/files.ts';
import { TaskStore } from '../../workspace/tasks/store.ts';
import { whereabouts } from './absence.ts';
import { surveyImages } from './images.ts';
import { Scale } from './measure.ts';
import { storeEntries } from './store.ts';

/** One thing that takes room. */
export interface DiskRow {
  kind: 'sandbox' | 'task' | 'agent' | 'tool' | 'image' | 'other';
  name: string;
  bytes: number;
  /** What its bytes are made of. */
  parts: Record<string, number>;
  workspace: string | null;
  status: string | null;
}

export interface DiskUsage {
  state: string;
  /** Of the state directory. Images are the engine's, and share layers. */
  bytes: number;
  rows: DiskRow[];
  problems: string[];
}

/** Each gives rows for a part of the state. What none of them has weighed gets a row under its own name. */
const SECTIONS: ((caller: Caller, scale: Scale) => DiskRow[])[] = [taskRows, sandboxRows, storeRows];

export async function diskUsage(caller: Caller): Promise<DiskUsage> {
  const { state } = caller.paths;
  const { images, problems } = await surveyImages(caller);
  const scale = new Scale();
  const named = SECTIONS.flatMap((section) => section(caller, scale));
  const others = namesIn(state).map((name) => rowOf('other', name, { all: scale.weigh(join(state, name)) }));
  const rows = [...named, ...others.filter(({ bytes }) => bytes > 0).map((row) => ({ ...row, parts: {} }))];
  const imageRows = images.map(({ tag, bytes, status }) => ({ ...rowOf('image', tag, {}), bytes, status }));
  return { state, bytes: sum(rows.map(({ bytes }) => bytes)), rows: [...rows, ...imageRows], problems };
}

function taskRows({ paths }: Caller, scale: Scale): DiskRow[] {
  const known = knownSandboxes(paths);
  return namesIn(join(paths.state, 'tasks')).flatMap((id) => {
    const workspace = known.map(({ record }) => record.place.workspace).find((path) => sandboxId(path) === id) ?? null;
    const store = new TaskStore(join(paths.state, 'tasks', id), workspace ?? '');
    const rows = store.list().map(({ name, directory }) => {
      const files = known.find(({ record: { place } }) => place.workspace === workspace && place.task === name)?.files;
      return rowOf('task', name, { copy: scale.weigh(directory), ...(files && partsOf(paths, files, scale)) });
    });
    const shared = rowOf('task', '(shared)', { objects: scale.weigh(store.directory) });
    return [...rows, shared].map((row) => ({ ...row, workspace }));
  });
}

function sandboxRows({ paths }: Caller, scale: Scale): DiskRow[] {
  return allSandboxFiles(paths).flatMap((files) => {
    const row = rowOf('sandbox', files.id, partsOf(paths, files, scale));
    const workspace = readRecord(files)?.place.workspace ?? null;
    const forgotten = existsSync(files.record) ? 'damaged' : 'removed';
    const status = workspace === null ? forgotten : whereabouts(workspace, paths.home) === 'present' ? null : 'missing';
    // A task's has been counted with the task.
    return row.bytes > 0 ? { ...row, workspace, status } : [];
  });
}

function partsOf(paths: Paths, files: SandboxFiles, scale: Scale): DiskRow['parts'] {
  const homes = namesIn(homesDirectory(paths)).filter((name) =>
    existsSync(join(homeFiles(paths, name).claims, files.id)),
  );
  return {
    packages: scale.weigh(...homes.map((name) => homeFiles(paths, name).stores), files.private),
    home: scale.weigh(...homes.map((name) => join(homesDirectory(paths), name))),
    snapshots: scale.weigh(files.snapshots),
    logs: scale.weigh(files.log, files.runs),
    other: scale.weigh(files.directory),
  };
}

function storeRows(caller: Caller, scale: Scale): DiskRow[] {
  return storeEntries(caller).entries.map(({ kind, name, status }) => {
    return { ...rowOf(kind, name, {}), bytes: scale.weigh(join(agentStore(caller.paths), name)), status };
  });
}

function rowOf(kind: DiskRow['kind'], name: string, parts: DiskRow['parts']): DiskRow {
  return { kind, name, bytes: sum(Object.values(parts)), parts, workspace: null, status: null };
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, one) => total + one, 0);
}
