import { plainText } from '../../policy/text.ts';
import type { Escort } from '../../sandbox/escort.ts';
import { liveLeases } from '../../sandbox/tenancy.ts';

const POLL_MS = 250;

/** Tells the user of the proxy's questions while a run lasts. A full-screen agent's terminal is left alone. */
export const announceQuestions: Escort = async ({ caller, proposal, run, program }) => {
  const { files, resolved } = proposal;
  if (resolved.settings.egress.unknown !== 'ask' && resolved.settings.autonomy !== 'supervised') return undefined;
  const [{ Notifier }, { proxyQuestions }] = await Promise.all([import('./notifier.ts'), import('./waiting.ts')]);
  if (program.kind !== 'command') caller.report.note('answer its questions in another terminal: lea watch');
  const notifier = new Notifier(caller, proposal);
  let told: string[] = [];
  const look = () => {
    const questions = proxyQuestions(files);
    for (const question of questions.filter(({ id }) => !told.includes(id))) {
      // One launcher speaks for all of a sandbox's runs.
      if (liveLeases(files)[0]?.run === run) notifier.tell(question);
      if (program.kind === 'command')
        caller.report.warn(`${plainText(question.subject)} waits for: lea approve ${question.id}`);
    }
    told = questions.map(({ id }) => id);
  };
  const timer = setInterval(look, POLL_MS).unref();
  return async () => clearInterval(timer);
};
