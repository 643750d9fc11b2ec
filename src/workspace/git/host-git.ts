import { spawn } from 'node:child_process';
import { LeaError } from '../../errors.ts';
import { findProgram } from '../../system/programs.ts';

const TIMEOUT_MS = 120_000;
const MAX_OUTPUT_BYTES = 256 * 1024 ** 2;
const MAX_ERROR_LENGTH = 4096;

/** Whatever a repository's settings say, no program is run and nothing is fetched or tidied. */
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.protectHFS=true',
  'core.splitIndex=false',
  'gc.auto=0',
  'maintenance.auto=false',
  'log.showSignature=false',
];
const ENVIRONMENT = {
  LC_ALL: 'C',
  GIT_ALLOW_PROTOCOL: 'none',
  GIT_NO_LAZY_FETCH: '1',
  GIT_NO_REPLACE_OBJECTS: '1',
  GIT_LITERAL_PATHSPECS: '1',
  GIT_OPTIONAL_LOCKS: '0',
  GIT_TERMINAL_PROMPT: '0',
};

export interface GitProgram {
  /** The absolute path of the host's git. */
  git: string;
  /** Only HOME, XDG_CONFIG_HOME and PATH are used. */
  env: Record<string, string | undefined>;
}

/** For a task, which cannot do without. One in a `hostile` directory is passed over. */
export function requireGit(env: GitProgram['env'], hostile: string[]): string {
  const git = findProgram('git', env.PATH ?? '', hostile);
  if (git) return git;
  throw new LeaError(
    'Tasks need git on the host, to merge their work.',
    'Install it, for instance with: sudo apt-get install git',
  );
}

export interface RunOptions {
  /** A number is an open file. */
  input?: string | Buffer | number;
  output?: number;
  env?: Record<string, string>;
}

export class GitFailed extends Error {
  /** Somebody else held a lock or got there first, so another try may do. */
  readonly isRace: boolean;

  constructor(stderr: string) {
    const lines = stderr.trim().split('\n');
    super((lines.find((line) => /^(error|fatal):/.test(line)) ?? lines[0] ?? '').replace(/^\w+: /, '').slice(0, 300));
    this.isRace = /File exists|but expected|reference already exists|unable to resolve reference|is locked/.test(
      stderr,
    );
  }
}

/** Never for a git directory that a sandbox can write. */
export type Git = (args: string[], options?: RunOptions) => Promise<Buffer>;

export function gitIn({ git, env }: GitProgram, gitDirectory: string, extra: Record<string, string> = {}): Git {
  const { HOME, XDG_CONFIG_HOME, PATH } = env;
  return (args, { input = '', output, env: own } = {}) =>
    new Promise((resolve, reject) => {
      const child = spawn(git, [`--git-dir=${gitDirectory}`, ...SETTINGS.flatMap((pair) => ['-c', pair]), ...args], {
        cwd: '/',
        env: { HOME, XDG_CONFIG_HOME, PATH, ...ENVIRONMENT, ...extra, ...own },
        stdio: [typeof input === 'number' ? input : 'pipe', output ?? 'pipe', 'pipe'],
      });
      const chunks: Buffer[] = [];
      let [bytes, errors] = [0, ''];
      const giveUp = (why: string) => {
        errors = `fatal: git ${args[0]} ${why}`;
        // On this signal git removes its locks.
        child.kill('SIGTERM');
      };
      const timer = setTimeout(giveUp, TIMEOUT_MS, 'took too long');
      child.stdout?.on('data', (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > MAX_OUTPUT_BYTES) giveUp('had too much to say');
        else chunks.push(chunk);
      });
      child.stderr?.on('data', (chunk: Buffer) => {
        if (errors.length < MAX_ERROR_LENGTH) errors += chunk.toString();
      });
      child.on('error', reject).on('close', (code) => {
        clearTimeout(timer);
        if (code === 0 && bytes <= MAX_OUTPUT_BYTES) resolve(Buffer.concat(chunks));
        else reject(new GitFailed(errors || `git ${args[0]} failed`));
      });
      if (typeof input !== 'number') child.stdin?.on('error', () => {}).end(input);
    });
}

export function linesOf(output: Buffer): string[] {
  return output.toString().split('\n').filter(Boolean);
}

export function asLines(lines: string[]): string {
  return lines.map((line) => `${line}\n`).join('');
}

/** Does as many of the items as can be done together, halving where that fails. Gives the rest, each with its error. */
export async function eachThatCan<T>(items: T[], act: (some: T[]) => Promise<unknown>): Promise<Map<T, GitFailed>> {
  const failed = new Map<T, GitFailed>();
  let triesLeft = 200;
  const attempt = async (some: T[]): Promise<void> => {
    try {
      if (some.length > 0) await act(some);
    } catch (error) {
      if (!(error instanceof GitFailed)) throw error;
      if (some.length === 1 || --triesLeft < 0) for (const item of some) failed.set(item, error);
      else for (const half of [some.slice(0, some.length >> 1), some.slice(some.length >> 1)]) await attempt(half);
    }
  };
  await attempt(items);
  return failed;
}
