import { dirname, join, relative } from 'node:path';
import type { ResolvedSettings } from '../../config/layers.ts';
import { gather } from '../../integrations/git/gather.ts';
import { lineage } from '../../policy/paths.ts';
import { digest } from '../../system/digest.ts';
import { type GitProgram, requireGit } from '../../workspace/git/host-git.ts';
import type { Layout } from '../../workspace/git/layout.ts';
import { gitDirectoryAt } from '../../workspace/git/worktree.ts';
import { requireDirectory } from '../../workspace/locate.ts';
import type { Tree } from '../../workspace/snapshots/format.ts';
import { patternsIn, readPatterns } from '../../workspace/snapshots/ignore-rules.ts';
import type { Objects } from '../../workspace/snapshots/objects.ts';
import type { Secrets } from '../../workspace/tasks/outset.ts';
import { repositoriesIn } from '../../workspace/tasks/progress.ts';
import type { Host } from '../../workspace/tasks/repositories.ts';
import type { Origin, TaskStore } from '../../workspace/tasks/store.ts';
import { scanWork } from '../../workspace/tasks/trees.ts';
import { Checkout } from '../checkout/checkout.ts';
import { rulesFor } from '../checkout/rules.ts';
import { notablePaths } from '../checkout/stored.ts';
import { type SandboxFiles, sandboxFiles, sandboxId } from '../identity.ts';
import { knownSandboxes, writableBy } from '../record.ts';
import type { Caller, SandboxTarget } from '../target.ts';
import { type View, workspaceView } from '../view.ts';

/** The user's checkout, by the rules that its own sandbox would have. */
export class UsersCheckout {
  readonly files: SandboxFiles;
  readonly view: View;
  readonly checkout: Checkout;
  readonly host: Host;
  /** Its notable paths. */
  readonly found: string[];
  readonly layout: Layout;
  readonly #caller: Caller;
  readonly #hidden: Set<string>;
  readonly #tracked: Set<string>;

  constructor(caller: Caller, { place }: SandboxTarget, resolved: ResolvedSettings) {
    const { paths } = caller;
    requireDirectory(place.workspace);
    this.#caller = caller;
    this.files = sandboxFiles(paths, sandboxId(place.workspace));
    this.view = workspaceView(resolved, place, this.files, caller);
    const rules = rulesFor(caller, { files: this.files, view: this.view, plan: { mounts: [] } }, true);
    this.host = { git: hostGit(caller, place.workspace), env: rules.env, ledgers: this.files.ledgers };
    this.checkout = new Checkout(this.files, rules);
    this.found = [...notablePaths(this.checkout)];
    this.layout = this.checkout.layout(this.found);
    this.checkout.coverGit(this.layout);
    const { hidden, exposed } = this.checkout.secrets(this.found);
    this.#hidden = new Set(hidden);
    this.#tracked = new Set(exposed.filter(({ why }) => why === 'tracked').map(({ name }) => name));
  }

  /** By its name too, since a secret may have appeared since the workspace was listed. */
  readonly isHidden = (path: string): boolean =>
    this.#hidden.has(path) ||
    (this.checkout.paths.isHidden(`${this.view.workspace}/${path}`) && !this.#tracked.has(path));

  get secrets(): Omit<Secrets, 'given'> {
    return { hidden: [...this.#hidden].sort(), tracked: [...this.#tracked].sort() };
  }

  /** What git ignores by the user's own files, and by those above the workspace. */
  async excludes(): Promise<Origin['excludes']> {
    const { env, paths } = this.#caller;
    const { workspace } = this.view;
    const { patterns } = await gather({
      env,
      home: paths.home,
      workspace,
      hostile: hostileTo(this.#caller, workspace),
    });
    const global = patternsIn(patterns.get('ignore') ?? Buffer.alloc(0));
    const own = this.layout.repositories.flatMap(({ common, checkouts }) =>
      checkouts.map(({ root }): [string, string[]] => [
        relative(workspace, root),
        [...global, ...readPatterns(common, 'info/exclude')],
      ]),
    );
    return own.some(([root]) => root === '') ? own : [['', [...global, ...patternsAbove(workspace)]], ...own];
  }

  /** Stores the files that a task would get. */
  scan(store: TaskStore, objects: Objects, excludes: Origin['excludes']): Promise<Tree> {
    const repositories = repositoriesIn(this.layout);
    const key = digest(JSON.stringify([this.view.hide, [...this.#hidden], [...this.#tracked], repositories]));
    const rules = { excludes, repositories, isHidden: this.isHidden };
    return scanWork(store.workspace, objects, rules, { path: store.seen, key });
  }
}

export function hostGit(caller: Caller, workspace: string): string {
  return requireGit(caller.env, hostileTo(caller, workspace));
}

/** The same, to be run with the user's settings. */
export function hostGitProgram(caller: Caller, workspace: string): GitProgram {
  return { git: hostGit(caller, workspace), env: { HOME: caller.paths.home } };
}

function hostileTo({ paths }: Caller, workspace: string): string[] {
  return [paths.state, workspace, ...knownSandboxes(paths).flatMap(({ record }) => writableBy(record))];
}

/** For a workspace that is a part of a repository: the patterns that reach into it, as if they were its own. */
function patternsAbove(workspace: string): string[] {
  const above = lineage(dirname(workspace));
  const top = above.findIndex((directory) => gitDirectoryAt(directory) !== undefined);
  return above
    .slice(0, top + 1)
    .reverse()
    .flatMap((directory) => {
      const way = relative(directory, workspace).split('/');
      const patterns = [
        ...readPatterns(directory, join('.git', 'info/exclude')),
        ...readPatterns(directory, '.gitignore'),
      ];
      return patterns.flatMap((pattern) => {
        const [, negation = '', rest = ''] = /^(!?)(.*)$/s.exec(pattern) ?? [];
        if (!/\/./.test(rest)) return pattern;
        const names = rest.replace(/^\//, '').split('/');
        const fitting = names.findIndex((name, at) => at === way.length || (name !== '*' && name !== way[at]));
        const isInside = names[fitting] === '**' || (fitting === way.length && names[fitting]);
        return isInside ? `${negation}/${names.slice(fitting).join('/')}` : [];
      });
    });
}
