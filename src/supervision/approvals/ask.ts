import { randomBytes } from 'node:crypto';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type Inquiry, type Outcome, PATIENCE_SECONDS, type Question, Questions } from '../../protocol/questions.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { identify } from '../../system/processes.ts';
import { Notifier } from './notifier.ts';
import { hostQuestions } from './waiting.ts';

/** Waits for the user's word on something that the host is about to do for a sandbox. */
export async function askUser(
  caller: Caller,
  launch: Launch,
  inquiry: Inquiry,
  signal?: AbortSignal,
): Promise<Outcome> {
  const { files, place, overrides } = launch;
  const asker = { workspace: place.workspace, config: overrides.configFile };
  const { pid, birth } = identify(process.pid);
  const file = join(hostQuestions(files), `${pid}_${birth}_${randomBytes(4).toString('hex')}.json`);
  mkdirSync(hostQuestions(files), { recursive: true, mode: 0o700 });
  const onAsked = (question: Question) => {
    caller.report.warn(`this waits up to ${PATIENCE_SECONDS} s for: lea approve ${question.id}`);
    new Notifier(caller, launch).tell(question);
  };
  try {
    return await new Questions(file, files.control).ask(
      { ...inquiry, launch: asker },
      { onAsked, isGone: () => signal?.aborted === true },
    );
  } finally {
    rmSync(file, { force: true });
  }
}
