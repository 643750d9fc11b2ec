import { beforeEach } from 'vitest';
import { publishImages } from './namespace.ts';

const ON_THE_CLUSTER = /conformance\/.*kubernetes/;

/** The conformance tests of what a cluster does not have. Each is matched against a test's file and whole name. */
const NO_SUBJECT: [RegExp, string][] = [
  [/a lea that is installed in it|promise 8/, "a task has a copy, and no run is given the user's own files"],
  [/a killed launcher takes its command|a run ends with its job/, "a task's run outlives its client"],
  [/read-only on kubernetes/, "a pod cannot mount this machine's files"],
  [/tasks take turns|a queued run can be/, 'the cluster does the scheduling, and lea has no queue for it'],
  [/Gemini CLI's web_fetch/, "names lead to the proxy's pod, whose private address Gemini CLI refuses"],
  [/worktrees share a login/, 'each task has a home of its own'],
];

beforeEach(async ({ task, skip }) => {
  if (!ON_THE_CLUSTER.test(task.fullName)) return;
  const [, why] = NO_SUBJECT.find(([pattern]) => pattern.test(task.fullName)) ?? [];
  skip(why !== undefined, why);
  await publishImages();
}, 900_000);
