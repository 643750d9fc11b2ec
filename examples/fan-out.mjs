// Gives one prompt to several tasks, runs the project's tests in each, and applies the best.
// Keep this file outside the workspace: you run it on the host, and an agent can change what lies there.
import { parseArgs } from 'node:util';
import { LeaError, openTask } from 'lea';

const USAGE = 'usage: node fan-out.mjs [--tasks 10] [--test "npm test"] [--discard] WORKSPACE PROMPT';
const MINUTE = 60_000;

const { values, positionals } = parseArgs({
  options: {
    tasks: { type: 'string', default: '10' },
    test: { type: 'string', default: 'npm test' },
    discard: { type: 'boolean', default: false },
  },
  allowPositionals: true,
});
const [workspace, prompt] = positionals;
if (positionals.length !== 2 || !/^[1-9]\d*$/.test(values.tasks)) {
  console.error(USAGE);
  process.exit(2);
}

// Each task gets its copy of the workspace now. The names are new, since an old one would continue its task.
const batch = `try-${Date.now().toString(36)}`;
const tasks = [];
for (let number = 1; number <= Number(values.tasks); number++) {
  const name = `${batch}-${number}`;
  tasks.push(await openTask(name, { workspace, onMessage: ({ text }) => console.error(`${name}: ${text}`) }));
}

// All at once: lea runs as many as `tasks.parallel` allows, and the others wait for their turn.
const attempts = await Promise.all(
  tasks.map((task) => attempt(task).catch((error) => ({ task, fault: error.message }))),
);
for (const { task, fault, lines } of attempts)
  console.log(`${task.name}: ${fault ?? `passes; lines changed: ${lines}`}`);

const [best] = attempts.filter(({ fault }) => !fault).sort((one, other) => one.lines - other.lines);
const isApplied = best !== undefined && (await apply(best.task));
if (!isApplied) {
  console.log('Nothing was applied.');
  process.exitCode = 1;
}

// The losers' work is thrown away only if that was asked for, and only if there is a winner.
for (const task of tasks) await drop(task, values.discard && isApplied && task !== best.task);

/** Gives how many lines the task has changed, or the fault that rules it out. */
async function attempt(task) {
  const agent = await task.agent('claude', ['-p', prompt], { timeoutMs: 30 * MINUTE });
  if (agent.exitCode !== 0) return { task, fault: `the agent failed (${agent.exitCode ?? agent.outcome})` };

  const tests = await task.exec(values.test, { timeoutMs: 10 * MINUTE });
  if (tests.exitCode !== 0) return { task, fault: 'fails the tests' };

  const { changes, problem } = await task.status();
  if (!changes) return { task, fault: problem };
  if (changes.files === 0) return { task, fault: 'changed nothing' };
  if (changes.conflicts.length > 0) return { task, fault: 'conflicts with your checkout' };
  return { task, lines: changes.added + changes.removed };
}

async function apply(task) {
  // The checkout may have changed since `status`. Then this is a conflict, and no file is touched.
  const { outcome, changes, held } = await task.apply();
  if (outcome !== 'applied') return false;
  console.log(`Applied ${task.name}; files changed: ${changes.length}. To take it back: lea undo`);
  if (held.length > 0) console.log('Your git, editor or agents would act on some, so those wait for: lea accept');
  return true;
}

/** Without `discard`, lea refuses to drop a task whose work would be lost. */
async function drop(task, discard) {
  try {
    await task.drop({ discard });
  } catch (error) {
    if (!(error instanceof LeaError)) throw error;
    console.log(`Kept ${task.name}. To see its work: lea diff --task ${task.name}`);
  }
}
