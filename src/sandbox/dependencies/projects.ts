import * as z from 'zod';
import { readReplaceable, writeStored } from '../../system/files.ts';
import { nestedProjects, type Project } from '../../workspace/dependencies/projects.ts';
import type { SandboxFiles } from '../identity.ts';
import { isStarted } from '../state.ts';

const schema = z.object({
  version: z.literal(1),
  projects: z.array(z.object({ directory: z.string(), markers: z.array(z.string()) })),
});

/** The nested projects. A started sandbox keeps those that it began with, so that a warm launch lists no directory. */
export function projectsOf(files: SandboxFiles, workspace: string): Project[] {
  return isStarted(files) ? (readReplaceable(files.projects, schema)?.projects ?? []) : nestedProjects(workspace);
}

/** The caller holds the lock. */
export function rememberProjects(files: SandboxFiles, projects: Project[]): void {
  const stored: z.infer<typeof schema> = { version: 1, projects };
  if (!isStarted(files)) writeStored(files.projects, stored);
}
