import { existsSync, mkdirSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { builderFor } from '../backends/builder.ts';
import { codeOf, LeaError } from '../errors.ts';
import type { Commission, Errand, Outcome } from '../integrations/versions/errand.ts';
import { isWithin } from '../policy/paths.ts';
import { plainText } from '../policy/text.ts';
import { endOfJournal } from '../protocol/journal-reader.ts';
import { sandboxFiles, sandboxId } from '../sandbox/identity.ts';
import { removeSandbox } from '../sandbox/lifecycle.ts';
import { knownSandboxes, writableBy } from '../sandbox/record.ts';
import type { Caller, SandboxOptions } from '../sandbox/target.ts';
import { writableBeside } from '../sandbox/view.ts';
import { summariseRefusals } from '../supervision/egress/refusals.ts';
import { digest } from '../system/digest.ts';
import { waypoints } from '../system/links.ts';

const COMMAND_MINUTES = 30;
const MOST_OUTPUT = 64 * 1024;
const LAST_LINES = 40;

/** Does some work in a throwaway sandbox that nothing of any project has reached. */
export async function withErrand<T>(commission: Commission, work: (errand: Errand) => Promise<T>): Promise<T> {
  const { env, paths } = commission.caller;
  const { removeCopy } = await import('../workspace/tasks/copy.ts');
  // Under the home, since that is what every engine in a VM shares. The same each time, so no remains pile up.
  const directory = join(paths.home, `.lea-fetch-${digest(paths.state, commission.fills).slice(0, 10)}`);
  const options = optionsFor(commission, directory);
  const files = sandboxFiles(paths, sandboxId(directory));
  const report = { note() {}, warn() {} };
  const caller = { env: { ...env, PATH: untouchedPath(commission) }, paths, cwd: directory, report };
  const clear = async () => {
    if (existsSync(files.directory)) await removeSandbox(caller, files, true);
    removeCopy(directory);
  };
  await clear();
  try {
    mkdirSync(directory, { mode: 0o700 });
  } catch (error) {
    throw new LeaError(
      `${directory} cannot be made (${codeOf(error)})`,
      'Make your home directory writable, then run: lea build',
    );
  }
  const start = endOfJournal(files.log, 'refusals');
  try {
    return await work({
      directory,
      run: (command, onLine) => run(caller, options, command, { onLine, signal: commission.signal }),
      refusals: () => summariseRefusals(files, start),
    });
  } finally {
    await clear();
  }
}

/** A backend without an image shows and runs the programs on PATH, so none may be one that a sandbox can write. */
function untouchedPath({ caller: { env, paths }, launch }: Commission): string {
  const known = knownSandboxes(paths).flatMap(({ record }) => writableBy(record));
  const hostile = [launch.place.workspace, ...writableBeside(launch.view), ...known];
  const isUntouched = (entry: string) =>
    isAbsolute(entry) && !waypoints(entry).some((point) => hostile.some((root) => isWithin(point, root)));
  return (env.PATH ?? '').split(':').filter(isUntouched).join(':');
}

function optionsFor({ caller, launch, fills }: Commission, workspace: string): SandboxOptions {
  const { place, overrides, choice, resolved } = launch;
  const { name } = builderFor(choice, caller);
  const values = {
    autonomy: 'full',
    locks: [],
    // In case this process is killed.
    idleMinutes: 5,
    workspace: { mounts: [], private: [], envFile: null },
    // Nobody would see its questions.
    egress: { unknown: 'deny' },
  };
  return {
    workspace,
    backend: name,
    // On a cluster the setting names a RuntimeClass, which the engine does not know.
    runtime: name === choice.name ? resolved.settings.runtime : 'default',
    allow: resolved.launch.allow,
    modelOnly: resolved.launch.modelOnly,
    ...(overrides.configFile !== undefined && { config: overrides.configFile }),
    standIn: { place, values, fills },
  };
}

async function run(
  caller: Caller,
  options: SandboxOptions,
  command: string[],
  { onLine, signal }: { onLine: ((line: string) => void) | undefined; signal: AbortSignal | undefined },
): Promise<Outcome> {
  const outcome: Outcome = { code: 0, stdout: '', said: [] };
  let unended = '';
  const stdout = sink((text) => {
    outcome.stdout = (outcome.stdout + text).slice(0, MOST_OUTPUT);
  });
  const hear = (text: string) => {
    const lines = (unended + text).split(/[\r\n]/);
    unended = (lines.pop() ?? '').slice(0, MOST_OUTPUT);
    for (const line of lines.filter(Boolean).map((each) => plainText(each.slice(0, 300)))) {
      outcome.said = [...outcome.said.slice(-LAST_LINES), line];
      onLine?.(line);
    }
  };
  signal?.throwIfAborted();
  const { launch } = await import('./client.ts');
  const streams = { stdin: Readable.from([]), stdout, stderr: sink(hear) };
  const running = await launch(caller, options, { kind: 'command', command }, streams);
  const kill = () => running.signal('SIGKILL');
  const deadline = setTimeout(() => {
    hear(`\nerror: it took more than ${COMMAND_MINUTES} minutes\n`);
    kill();
  }, COMMAND_MINUTES * 60_000);
  signal?.addEventListener('abort', kill);
  if (signal?.aborted) kill();
  try {
    outcome.code = Number(await running.exit.finally(running.finish));
  } finally {
    clearTimeout(deadline);
    signal?.removeEventListener('abort', kill);
  }
  signal?.throwIfAborted();
  hear('\n');
  return outcome;
}

function sink(take: (text: string) => void): Writable {
  return new Writable({
    write(chunk, _encoding, done) {
      take(String(chunk));
      done();
    },
  });
}
