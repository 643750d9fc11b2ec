import { beforeEach } from 'vitest';
import { IS_FULL_RUN } from './world.ts';

/** What only a full run does, so that CI keeps within its time. Each is matched against a test's file and whole name. */
const FULL_RUN_ONLY = [
  // The promises and confinement are tested on every backend, and identity and exit codes as root on Docker too.
  /^(?!.*(promises|confinement)\.test).*('gvisor'|'bubblewrap', as 'root')/,
  /^(?!.*(promises|confinement)\.test).*'firejail', as/,
  /(claude|host-ports|signals|streams)\.test.*as 'root'/,
  /lifecycle\.test.*as 'root' > (?!ten launches|a misspelt|a config\.yaml)/,
  // A launch on the cluster is slow: each promise once, an agent's turn, and a few streams, signals and exit codes.
  /conformance\/(?=.*kubernetes)(?!.*(no route out|a domain covers|promise [3479]|no setting is read|promise 6.*no-such-runtime|lea's seccomp|works through a turn|stay apart|one Ctrl-C|command's code))/,
  // Each of these builds an image, and has a twin that does not.
  /on docker > (a JVM and Maven|psql reaches)/,
  /Compose services on|a Debian build installs/,
  // Slow to start, and each of these agents works through a turn in another test.
  /'(gemini|opencode)' on ('docker' works through a turn|bubblewrap starts in a terminal)/,
  /npm test sets a fresh clone up|from a git URL, with --global/,
  // These take twenty seconds or more on Docker, and their twins on bubblewrap run.
  /on docker > (an entry that was allowed for a time|a repository's worktrees share a login)/,
  /on docker, kubectl in a running sandbox|on docker, leave nothing behind/,
  /conformance\/(git|github)\.test.*(git on docker|> docker) > /,
  // Their twins as a user run, and the promises as root on Docker too.
  /promises\.test.*'bubblewrap', as 'root'|live-walls\.test.*as 'root'/,
  // Their twins on bubblewrap run.
  /direct\.test.*('docker', as 'root'|on docker > (Yarn|Gemini))/,
  // Its twin with curl runs.
  /works in two sandboxes with copies of a lapsed login/,
  // Its twin on Docker, as a user, runs.
  /npm ci takes a scope.*('bubblewrap'|as 'root')/,
  // Its twin on Docker runs.
  /on bubblewrap, a proxy killed in mid-answer/,
  // Each starts a second sandbox, and has a twin on bubblewrap that runs.
  /conformance\/versions\.test.*on docker > /,
  // Its twin with SIGKILL runs.
  /an undo that meets SIGINT/,
  // Each takes half a minute or more.
  /an agent that is installed while a sandbox runs|a rootless engine is found|Docker Hub's way works|pnpm, Yarn 1 and Yarn 4 install from a private/,
];

beforeEach(({ task, skip }) => {
  skip(!IS_FULL_RUN && FULL_RUN_ONLY.some((pattern) => pattern.test(task.fullName)), 'set E2E_FULL=1 to run it');
});
