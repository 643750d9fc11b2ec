import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { namesIn, readReplaceable, readStored, writeStored } from '../../system/files.ts';
import { baselineSchema } from '../../workspace/risks/baseline.ts';
import { byReason } from '../../workspace/risks/summary.ts';
import type { Survey } from '../../workspace/risks/survey.ts';

// Each run has files of its own, so runs that overlap need no lock and cannot lose one another's findings.

const MAX_REPORTS = 20;
const MAX_STORED_ALIKE = 200;

const riskSchema = z.object({ path: z.string(), what: z.string(), why: z.string() });
const run = { version: z.literal(1), run: z.string(), program: z.string(), workspace: z.string(), started: z.string() };
const reportSchema = z.object({
  ...run,
  /** By its mark's `id`, a risk can be looked for again. */
  risks: z.array(riskSchema.extend({ id: z.string().optional() })),
  omitted: z.number(),
  gitDirectories: z.array(z.string()).optional(),
});
const memorySchema = z.object({ version: z.literal(1), paths: z.record(z.string(), z.array(z.string())) });
const inventorySchema = z.object({
  version: z.literal(1),
  /** When the walk ended. */
  taken: z.string(),
  /** The ids of the marks, by the root of each tree. */
  marks: z.record(z.string(), z.array(z.string())),
  /** The paths that have them, each with its stamp, likewise. */
  stamps: z.record(z.string(), z.array(z.tuple([z.string(), z.string()]))).optional(),
});
const watchSchema = z.object({
  ...run,
  /** The process that is to check the run. Once it is gone, any lea takes over. */
  holder: z.object({ pid: z.number(), birth: z.string() }),
  baselines: z.array(baselineSchema),
  /** The ids of the risks that the user has been told of. */
  told: z.array(z.string()),
  /** What a check in the background found, with nobody to tell. */
  untold: z.array(riskSchema).optional(),
});

/** A run whose risky changes have not all been reported. */
export type Watch = z.infer<typeof watchSchema>;
export type Reported = Pick<Watch, 'run' | 'program' | 'workspace' | 'started' | 'baselines'>;
/** What one run changed. Its text comes from the workspace: escape it before showing it. */
export type RiskReport = z.infer<typeof reportSchema>;
/** What was risky when the sandbox started. */
export type Inventory = z.infer<typeof inventorySchema>;

const watches = (files: SandboxFiles) => join(files.directory, 'risks', 'watches');
const reports = (files: SandboxFiles) => join(files.directory, 'risks', 'reports');
const memory = (files: SandboxFiles) => join(files.directory, 'risks', 'remembered.json');
const inventory = (files: SandboxFiles) => join(files.directory, 'risks', 'inventory.json');
const runsIn = (directory: string) => namesIn(directory).flatMap((name) => /^(.+)\.json$/.exec(name)?.[1] ?? []);

export function watchedRuns(files: SandboxFiles): string[] {
  return runsIn(watches(files));
}

export function readWatch(files: SandboxFiles, run: string): Watch | undefined {
  const path = join(watches(files), `${run}.json`);
  return readStored(path, watchSchema, "Look over the workspace's hooks and settings yourself, then delete that file.");
}

export function writeWatch(files: SandboxFiles, watch: Watch): void {
  write(files, join(watches(files), `${watch.run}.json`), watch);
}

export function removeWatch(files: SandboxFiles, run: string): void {
  rmSync(join(watches(files), `${run}.json`), { force: true });
}

export function reportPath(files: SandboxFiles, run: string): string {
  return join(reports(files), `${run}.json`);
}

/** The latest runs that made risky changes, newest first. */
export function recentRisks(files: SandboxFiles): RiskReport[] {
  return runsIn(reports(files))
    .flatMap((run) => readReplaceable(reportPath(files, run), reportSchema) ?? [])
    .sort((one, other) => other.started.localeCompare(one.started));
}

export function writeReport(files: SandboxFiles, watch: Reported, found: Survey['risks']): void {
  const { run, program, workspace, started, baselines } = watch;
  const risks = [...byReason(found).values()].flatMap((alike) => alike.slice(0, MAX_STORED_ALIKE));
  const others = recentRisks(files).filter((report) => report.run !== run);
  write(files, reportPath(files, run), {
    version: 1,
    run,
    program,
    workspace,
    started,
    risks,
    omitted: found.length - risks.length,
    gitDirectories: baselines.flatMap(({ root, isGitDirectory }) => (isGitDirectory ? root : [])),
  });
  for (const old of others.slice(MAX_REPORTS - 1)) rmSync(reportPath(files, old.run), { force: true });
}

/** Where the last walk came upon files that can be risky, by the root of each tree. */
export function rememberedPaths(files: SandboxFiles): Record<string, string[]> {
  return readReplaceable(memory(files), memorySchema)?.paths ?? {};
}

export function rememberPaths(files: SandboxFiles, paths: Record<string, string[]>): void {
  if (JSON.stringify(paths) !== JSON.stringify(rememberedPaths(files)))
    write(files, memory(files), { version: 1, paths });
}

export function readInventory(files: SandboxFiles): Inventory | undefined {
  return readReplaceable(inventory(files), inventorySchema);
}

export function writeInventory(files: SandboxFiles, taken: Inventory): void {
  write(files, inventory(files), taken);
}

function write<T extends { version: 1 }>(files: SandboxFiles, path: string, value: T): void {
  // A sandbox that was purged during its run stays purged.
  if (!existsSync(files.directory)) return;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeStored(path, value);
}
