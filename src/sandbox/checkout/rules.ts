import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { readReplaceable, writeStored } from '../../system/files.ts';
import { findProgram } from '../../system/programs.ts';
import { type Layout, layoutSchema } from '../../workspace/git/layout.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import { checkWorkspace } from '../../workspace/mounts/guard.ts';
import { homesOf, offLimits } from '../exposure.ts';
import type { SandboxFiles } from '../identity.ts';
import { knownSandboxes, readRecord, writableBy } from '../record.ts';
import type { Launch } from '../resolve.ts';
import type { Caller } from '../target.ts';

const rulesSchema = z.object({
  workspace: z.string(),
  hide: z.array(z.string()),
  hold: z.array(z.string()),
  private: z.array(z.string()),
  /** The host's git. Without it, or on a backend that can show no copy, the user's git directories are read-only. */
  git: z.string().optional(),
  env: z.record(z.string(), z.string()),
  substitutes: z.boolean(),
  isWritable: z.boolean(),
  /** The places outside the workspace where its repositories may have data. Undefined before the first launch. */
  outside: z.array(z.string()).optional(),
});

const storedSchema = z.object({ version: z.literal(1), rules: rulesSchema, layout: layoutSchema });

/** How a sandbox's checkout is guarded. They are stored, so that any lea can finish what a monitor left. */
export type CheckoutRules = z.infer<typeof rulesSchema>;

export function rulesFor(
  { env, paths }: Caller,
  { files, view, plan }: Pick<Launch, 'view'> & { files: SandboxFiles; plan: { mounts: Mount[] } },
  substitutes: boolean,
): CheckoutRules {
  const { workspace, hide, hold } = view;
  const hostile = [workspace, ...knownSandboxes(paths).flatMap(({ record }) => writableBy(record))];
  const git = findProgram('git', env.PATH ?? '', hostile);
  const variables = Object.entries({ HOME: paths.home, XDG_CONFIG_HOME: env.XDG_CONFIG_HOME });
  const place = readRecord(files)?.place;
  // Runs of lea 0.1 could write every pointer but the one in its record.
  const outside = place && (readRules(files)?.rules.outside ?? (place.git ? [place.git.directory] : []));
  return {
    ...{ workspace, hide, hold, private: view.private, substitutes },
    ...(git && { git }),
    env: Object.fromEntries(variables.flatMap(([name, value]) => (value ? [[name, value]] : []))),
    isWritable: plan.mounts.some(({ target, writable }) => target === workspace && writable),
    ...(outside && { outside }),
  };
}

/** A pointer in a workspace must not show what no mount may. */
export function checkOutside(caller: Caller, launch: Launch, outside: string[]): void {
  const unseen = outside.length > 0 ? offLimits(caller, launch, knownSandboxes(caller.paths)) : [];
  for (const path of outside) checkWorkspace(path, homesOf(caller), unseen);
}

/** As of the sandbox's last start. Without them, no place outside counts as allowed but the one in the record. */
export function readRules(files: SandboxFiles): z.infer<typeof storedSchema> | undefined {
  return readReplaceable(files.checkout, storedSchema);
}

export function writeRules(files: SandboxFiles, rules: CheckoutRules, layout: Layout): void {
  const stored = { version: 1, rules, layout };
  if (!isDeepStrictEqual(readRules(files), stored)) writeStored(files.checkout, stored, { durable: true });
}
