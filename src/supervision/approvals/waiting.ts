import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Paths } from '../../config/paths.ts';
import { type Question, questionsSchema } from '../../protocol/questions.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { allSandboxFiles, readRecord } from '../../sandbox/record.ts';
import { isStarted } from '../../sandbox/state.ts';
import { namesIn, readReplaceable } from '../../system/files.ts';
import { isAlive } from '../../system/processes.ts';

export interface Approval extends Omit<Question, 'launch'> {
  sandbox: string;
  workspace: string;
  /** The `--config` file of its launch. */
  config: string | undefined;
}

/** Each question that the host asks has a file here, named after its process. */
export function hostQuestions(files: SandboxFiles): string {
  return join(files.directory, 'questions');
}

/** Everything that waits for the user, the oldest first. */
export function waitingApprovals(paths: Paths): Approval[] {
  return allSandboxFiles(paths)
    .flatMap(approvalsOf)
    .sort((a, b) => a.asked.localeCompare(b.asked));
}

export function approvalsOf(files: SandboxFiles): Approval[] {
  const own = namesIn(hostQuestions(files)).flatMap((name) => {
    const [pid, birth = ''] = name.split('_');
    const path = join(hostQuestions(files), name);
    if (isAlive({ pid: Number(pid), birth })) return name.endsWith('.json') ? read(path) : [];
    rmSync(path, { force: true });
    return [];
  });
  const asked = proxyQuestions(files);
  const record = asked.length > 0 ? readRecord(files) : undefined;
  const recorded = record && { workspace: record.place.workspace, config: record.overrides.configFile };
  return [...asked.map((question) => ({ ...question, launch: recorded })), ...own].flatMap(({ launch, ...question }) =>
    launch ? { ...question, sandbox: files.id, workspace: launch.workspace, config: launch.config } : [],
  );
}

export function proxyQuestions(files: SandboxFiles): Question[] {
  return isStarted(files) ? read(files.questions) : [];
}

function read(path: string): Question[] {
  return readReplaceable(path, questionsSchema)?.questions ?? [];
}
