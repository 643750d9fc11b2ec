import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Carrier, type CarrierOptions } from '../../../src/workspace/git/carrier.ts';
import { findRepositories, type Layout, privateMounts } from '../../../src/workspace/git/layout.ts';
import { privatePath } from '../../../src/workspace/git/repository.ts';
import { scratch } from './files.ts';

/** The sandbox's side is played with its real mounts, which takes bubblewrap. */
export const canMount = spawnSync('bwrap', ['--dev-bind', '/', '/', 'true']).status === 0;

const GIT = process.env.LEA_TEST_GIT ?? execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
const SETTINGS = `[user]\nname = a\nemail = a@example.com\n[init]\ndefaultBranch = main\ntemplateDir =\n[protocol "file"]\nallow = always
[gc]\nautoDetach = false\n[maintenance]\nauto = false\n[advice]\ndetachedHead = false\n${process.env.LEA_TEST_GIT_SETTINGS ?? ''}\n`;
/** `save FILE [TEXT]` commits one file. */
const PRELUDE = `set -e; save() { mkdir -p "$(dirname "$1")"; echo "\${2:-$1}" >"$1"; git add -f "$1"; git commit -qm "$1"; }\n`;
export const ONE_COMMIT = 'git init -q ws; cd ws; save a';

/** A workspace `ws` that `setup` makes in a new directory, and a sandbox's git for it. */
export async function checkout(setup = ONE_COMMIT, overrides: Partial<CarrierOptions> & { name?: string } = {}) {
  const top = scratch({ 'home/.gitconfig': SETTINGS });
  const env = {
    HOME: join(top, 'home'),
    PATH: `${join(GIT, '..')}:${process.env.PATH}`,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_EDITOR: 'true',
  };
  const run = (cwd: string, script: string, wrapper: string[] = []) => {
    const [program = '', ...args] = [...wrapper, 'sh', '-c', PRELUDE + script];
    const { status, stdout, stderr } = spawnSync(program, args, { cwd, env, encoding: 'utf8' });
    if (status !== 0) throw new Error(`${script}\n${stdout}${stderr}`);
    return stdout.trimEnd();
  };
  run(top, setup);

  const open = async (name: string) => {
    const workspace = join(top, name);
    const directory = join(top, 'state', name.replaceAll('/', '-'));
    mkdirSync(directory, { recursive: true });
    const options: CarrierOptions = {
      workspace,
      directory,
      ledgers: join(top, 'state/ledgers'),
      git: GIT,
      env,
      isHeld: (path) => /\/(\.mcp\.json$|\.vscode\/)/.test(path),
      leadsToHeld: (path) => path.endsWith('/.vscode'),
      isHidden: (path) => path.endsWith('/.env'),
      ...overrides,
    };
    const carrier = new Carrier(options);
    let layout: Layout;
    const start = async () => {
      layout = findRepositories(workspace, gitEntriesIn(workspace), 'any');
      await carrier.prepare(layout);
    };
    await start();
    const inside = (script: string) => {
      const mounts = privateMounts(layout, directory).sort((a, b) => (a.target < b.target ? -1 : 1));
      const binds = mounts.flatMap(({ source, target, writable }) => [
        writable ? '--bind' : '--ro-bind',
        source,
        target,
      ]);
      return run(workspace, script, ['bwrap', '--dev-bind', '/', '/', ...binds, '--chdir', workspace]);
    };
    const carry = async () => {
      const { messages, again } = await carrier.carry({ isIdle: false });
      return [...messages, ...(again ? ['again'] : [])].join('\n');
    };
    return {
      workspace,
      options,
      carrier,
      start,
      inside,
      carry,
      layout: () => layout,
      host: (script: string) => run(workspace, script),
      privateOf: (common = join(workspace, '.git')) => privatePath(layout, directory, common),
      /** Runs a script inside, then carries. */
      async play(script: string) {
        inside(script);
        return carry();
      },
    };
  };
  return { top, run, open, ...(await open(overrides.name ?? 'ws')) };
}

export function gitEntriesIn(directory: string): string[] {
  return readdirSync(directory, { withFileTypes: true }).flatMap((entry) => {
    const path = join(directory, entry.name);
    return entry.name.endsWith('.git') ? [path] : entry.isDirectory() ? gitEntriesIn(path) : [];
  });
}

/** All that is to be the same on both sides. */
export const STATE = `git for-each-ref --format='%(refname) %(objectname) %(upstream)' refs/heads refs/tags refs/notes refs/remotes
git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files --stage -t; git stash list --format='%H %gs'
git --no-optional-locks status --porcelain; git rev-parse -q --verify MERGE_HEAD || true`;
