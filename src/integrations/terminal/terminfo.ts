import { existsSync } from 'node:fs';
import type { HostEnvironment } from '../../policy/environment.ts';
import { isWithin } from '../../policy/paths.ts';
import { inlineTerminfo, isTerminfo, MAX_TERMINFO_BYTES, terminfoPaths } from '../../policy/terminfo.ts';
import { readSmallFile } from '../../system/files.ts';
import { waypoints } from '../../system/links.ts';

export interface Host {
  env: HostEnvironment;
  home: string;
  /** The directories that a sandbox can write, or once could. Slow to tell, and so asked only if it matters. */
  hostile(): string[];
}

const SYSTEM = /^\/(etc|lib|usr\/(lib|share))(\/terminfo\/|$)/;

/** The host's compiled description of a terminal. */
export function findTerminfo(name: string, { env, home, hostile }: Host): Buffer | undefined {
  const inline = inlineTerminfo(name, env);
  if (inline) return inline;
  for (const path of terminfoPaths(name, env, home)) {
    if (!existsSync(path)) continue;
    const points = waypoints(path).filter((point) => !SYSTEM.test(point));
    if (points.length > 0 && hostile().some((root) => points.some((point) => isWithin(point, root)))) continue;
    const entry = readSmallFile(path, MAX_TERMINFO_BYTES);
    if (entry && isTerminfo(entry)) return entry;
  }
  return undefined;
}
