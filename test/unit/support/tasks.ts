import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { findPaths } from '../../../src/config/paths.ts';
import { describeLaunch } from '../../../src/sandbox/resolve.ts';
import { findTarget } from '../../../src/sandbox/target.ts';
import { ensureTask } from '../../../src/sandbox/tasks/start.ts';
import { applyPreviewed, previewApply } from '../../../src/supervision/tasks/apply.ts';
import { diffTask, findTask } from '../../../src/supervision/tasks/review.ts';
import { reviewWorkspace, undoWorkspace } from '../../../src/supervision/undo/undo.ts';
import { scratch } from './files.ts';

export const REPOSITORY = 'git init -q; git add .; git commit -qm one --allow-empty';

/** A user with a workspace. No sandbox is started: a task's work is done by a script in its copy. */
export function userWith(setUp: string, yaml = '') {
  const home = scratch({
    '.config/lea/config.yaml': yaml,
    '.gitconfig': '[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n',
    'app/': '',
  });
  const workspace = join(home, 'app');
  const env = { HOME: home, PATH: process.env.PATH, DOCKER_HOST: `unix://${home}/engine.sock` };
  const said: string[] = [];
  const tell = (text: string) => void said.push(text);
  const caller = { env, cwd: workspace, paths: findPaths(env, home), report: { note: tell, warn: tell } };
  const shellIn =
    (cwd: string, more = {}) =>
    (script: string) =>
      execFileSync('bash', ['-ec', script], { cwd, env: { ...env, ...more }, encoding: 'utf8', stdio: 'pipe' });
  const onHost = shellIn(workspace);
  onHost(setUp);

  async function start(name = 'one', from?: string) {
    const launch = describeLaunch(caller, findTarget(caller, { task: name }));
    const { task } = launch.view;
    await ensureTask(caller, launch, task, from);
    const target = findTask(caller, name, {});
    const preview = (...paths: string[]) => previewApply(caller, target, { paths, isAsked: false });
    // Where a sandbox has the borrowed objects mounted.
    const borrowed = () => readdirSync(task.store.borrowed).map((key) => join(task.store.borrowed, key, 'objects'));
    return {
      ...{ task, target, preview, home: launch.files.home },
      inside: shellIn(task.copy),
      withGit: (script: string) =>
        shellIn(task.copy, { GIT_ALTERNATE_OBJECT_DIRECTORIES: borrowed().join(':') })(script),
      files: () => filesIn(task.copy),
      diff: (...paths: string[]) => diffTask(caller, target, { paths, patch: true, risky: false }),
      async applyAgain() {
        return applyPreviewed(
          caller,
          target,
          await previewApply(caller, target, { paths: [], isAsked: false, again: true }),
        );
      },
      async apply(...paths: string[]) {
        const shown = await preview(...paths);
        return shown.outcome === 'applied' ? applyPreviewed(caller, target, shown) : shown;
      },
    };
  }

  async function undo(...paths: string[]) {
    const target = findTarget(caller, {});
    const review = await reviewWorkspace(target, { paths });
    return undoWorkspace(caller, target, { paths }, review, () => new AbortController().signal);
  }

  return { home, workspace, caller, said, onHost, start, undo, files: () => filesIn(workspace) };
}

/** Every file and link but git's own, with its content. */
function filesIn(root: string, directory = root): Record<string, string> {
  const entries = readdirSync(directory, { withFileTypes: true }).filter(({ name }) => name !== '.git');
  return Object.assign(
    {},
    ...entries.map((entry) => {
      const path = join(directory, entry.name);
      if (entry.isDirectory()) return filesIn(root, path);
      return {
        [relative(root, path)]: entry.isSymbolicLink() ? `-> ${readlinkSync(path)}` : readFileSync(path, 'utf8').trim(),
      };
    }),
  );
}

export const pathsOf = (items: { path: string }[]) => items.map(({ path }) => path);
