import { type Finding, ok, warn } from '../backends/diagnosis.ts';
import { loadSettings } from '../config/load.ts';
import { knownSandboxes, type SandboxRecord } from '../sandbox/record.ts';
import { isStarted } from '../sandbox/state.ts';
import type { Check, Examination } from './groundwork.ts';

/** Looks at the walls of every running sandbox as they are, not as they were planned. */
export const checkSandboxes: Check = async (examination) => {
  const running = knownSandboxes(examination.caller.paths).filter(({ files }) => isStarted(files));
  if (running.length === 0) return [ok('sandbox.state', 'No sandbox is running.')];
  return (await Promise.all(running.map(({ files, record }) => checkSandbox(examination, files.id, record)))).flat();
};

async function checkSandbox({ caller, diagnosis }: Examination, id: string, record: SandboxRecord): Promise<Finding[]> {
  if (record.backend.name === 'kubernetes') {
    return [ok('sandbox.state', `${id} is on kubernetes, where each launch proves its walls.`)];
  }
  if (record.backend.name !== 'docker') {
    return [ok('sandbox.state', `${id} is on ${record.backend.name}, whose walls lea doctor --prove tries.`)];
  }
  if (!diagnosis?.sandbox) {
    return [warn('sandbox.state', `${id} cannot be checked without its engine.`, 'Run: lea --backend docker doctor')];
  }
  return diagnosis.sandbox(id, () => loadSettings(caller.paths, record.overrides, record.place).settings.allowGateway);
}
