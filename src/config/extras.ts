import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import type { EgressRule } from '../policy/rules.ts';
import { readStored, writeStored } from '../system/files.ts';
import { LIST_NAMES, type ListName, toRules } from './lists.ts';
import { appliesTo, type Place } from './load.ts';
import type { Paths } from './paths.ts';

const extraSchema = z.object({
  list: z.enum(LIST_NAMES),
  entry: z.string(),
  /** It takes the entry out of a list that lea cannot edit. */
  withdrawn: z.literal(true).optional(),
  /** It holds only there, as a `workspaces` section does. */
  workspace: z.string().optional(),
  /** It holds only for one start of one sandbox. */
  start: z.string().optional(),
  expires: z.number().optional(),
  /** While it lasts, its host's rules do not hold. */
  write: z.literal(true).optional(),
  /** It is the way to the API server in the kubeconfig of `workspace`, and holds for no other. */
  kube: z.literal(true).optional(),
});
const fileSchema = z.object({ version: z.literal(1), extras: z.array(extraSchema) });

/** A change to a list that no settings file can hold. */
export type Extra = z.infer<typeof extraSchema>;

const extrasFile = (paths: Paths) => join(paths.state, 'egress.json');

/** The extras that have not lapsed. Damage is an error, since the file may hold a denial. */
export function readExtras(paths: Paths, now: number): Extra[] {
  const fix = 'Delete it, which drops the rules that are not in your settings, such as those given with --for.';
  const extras = readStored(extrasFile(paths), fileSchema, fix)?.extras ?? [];
  return extras.filter(({ expires }) => expires === undefined || expires > now);
}

export function writeExtras(paths: Paths, extras: Extra[]): void {
  const file: z.infer<typeof fileSchema> = { version: 1, extras };
  mkdirSync(paths.state, { recursive: true, mode: 0o700 });
  writeStored(extrasFile(paths), file, { durable: true });
}

export function extrasFor(extras: Extra[], place: Place | undefined, start: string | undefined): Extra[] {
  return extras.filter((extra) => {
    if (extra.start !== undefined) return extra.start === start;
    if (extra.kube) return extra.workspace === place?.workspace;
    return extra.workspace === undefined || (place !== undefined && appliesTo(extra.workspace, place));
  });
}

/** The entries, in normal form, that extras take out of a list. */
export function withdrawnFrom(extras: Extra[], list: ListName): Set<string> {
  return new Set(extras.filter((extra) => extra.withdrawn && extra.list === list).map(({ entry }) => entry));
}

export function extraRules(extras: Extra[], list: ListName): EgressRule[] {
  return extras
    .filter((extra) => extra.list === list && !extra.withdrawn)
    .flatMap(({ entry, workspace, start, expires, kube, write }) => {
      const flags = `${workspace === undefined ? '' : ' --here'}${expires === undefined ? '' : ' --for'}`;
      const command = kube ? 'lea kube refresh' : `lea egress${flags}`;
      const source = start === undefined ? command : 'lea egress, until the sandbox stops';
      return toRules(list, [entry], source).map((rule) =>
        expires === undefined ? rule : { ...rule, expires, ...(write && { write }) },
      );
    });
}
