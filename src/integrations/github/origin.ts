import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import type { Place } from '../../config/load.ts';
import type { Paths } from '../../config/paths.ts';
import { repositoryOfRemote } from '../../policy/github/git.ts';
import { sandboxId } from '../../sandbox/identity.ts';
import { readReplaceable, readStored, writeStored } from '../../system/files.ts';
import { repositorySettings } from './git-files.ts';

const answerSchema = z.object({ version: z.literal(1), repository: z.string(), confirmed: z.boolean() });

/** What the user said when asked about a workspace's origin. */
export type OriginAnswer = z.infer<typeof answerSchema>;

/** What the workspace says its origin is. The agent can edit that, so it is only ever put to the user. */
export function claimedOrigin(place: Place): string | undefined {
  const [, url] = repositorySettings(place).find(([key]) => key === 'remote.origin.url') ?? [];
  return url === undefined ? undefined : repositoryOfRemote(url);
}

export function readOriginAnswer(paths: Paths, place: Place): OriginAnswer | undefined {
  return readStored(
    answerFile(paths, place),
    answerSchema,
    "Delete it, and lea asks about the workspace's origin again.",
  );
}

/** A damaged answer grants nothing. It is no error here, where it would keep a revocation from a running sandbox. */
export function confirmedOrigin(paths: Paths, place: Place): string | undefined {
  const answer = readReplaceable(answerFile(paths, place), answerSchema);
  return answer?.confirmed ? answer.repository : undefined;
}

export function saveOriginAnswer(paths: Paths, place: Place, repository: string, confirmed: boolean): void {
  const file = answerFile(paths, place);
  const answer: OriginAnswer = { version: 1, repository, confirmed };
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeStored(file, answer, { durable: true });
}

/** Apart from the sandbox's files, so that it outlasts `lea rm`. A repository's worktrees share it. */
function answerFile(paths: Paths, { workspace, repository }: Place): string {
  return join(paths.state, 'origins', `${sandboxId(repository ?? workspace)}.json`);
}
