import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { namesIn } from '../../../src/system/files.ts';
import { InTask } from './in-task.ts';
import { withRegistry } from './namespace.ts';
import { CACHE, docker, INSTALLED } from './testbed.ts';
import { FULL } from './tiers.ts';

export const ROOT = { uid: 0, gid: 0 };
export const ORDINARY = { uid: 3337, gid: 100 };

export const BACKENDS = ['docker', 'bubblewrap'];
export const DOCKER_AS_ROOT = { backend: 'docker', who: 'root', user: ROOT };
export const DOCKER = { backend: 'docker', who: 'a user', user: ORDINARY };
export const BUBBLEWRAP = { backend: 'bubblewrap', who: 'a user', user: ORDINARY };
/** The table that conformance tests run over: `BACKENDS` as root and as an ordinary user, then gVisor and Firejail. */
export const EVERYWHERE = [
  DOCKER_AS_ROOT,
  DOCKER,
  { backend: 'bubblewrap', who: 'root', user: ROOT, ...FULL },
  BUBBLEWRAP,
  { backend: 'gvisor', who: 'a user', user: ORDINARY, ...FULL },
  { backend: 'firejail', who: 'a user', user: ORDINARY, ...FULL },
];
/** The row of the tables that run on the testbed's cluster too. Each launch of such a world goes into a task. */
export const CLUSTER = { backend: 'kubernetes', who: 'a user', user: ORDINARY, ...FULL };

export interface WorldOptions {
  backend?: string;
  user?: { uid: number; gid: number };
  env?: Record<string, string | undefined>;
  /** config.yaml, as text or as a value. */
  config?: string | object;
  /** Put the installed agents in its store, so that it does not download them. */
  agents?: boolean;
}

export interface CallOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
  input?: string | Buffer;
}

/** A user of lea with a home, a LEA_HOME and a workspace of their own. All of it goes when the test ends. */
export class World {
  readonly root = mkdtempSync('/var/tmp/lea-e2e-');
  readonly home = join(this.root, 'home');
  readonly leaHome = join(this.root, 'lea');
  readonly state = join(this.leaHome, 'state');
  readonly workspace = join(this.home, 'app');
  readonly user;
  readonly env;
  /** The built CLI. */
  program = join(INSTALLED, 'dist/lea.cjs');
  /** Only on the cluster. */
  readonly task: InTask | undefined;
  readonly #children = new Set();
  /** The testbed's gVisor is too old for lea's liking, which every start says. */
  readonly #expectedWarning;
  /** What every command of the user starts with. */
  readonly #prelude: string[] = [];

  constructor({ backend = 'docker', user = ORDINARY, env, config, agents }: WorldOptions = {}) {
    this.user = user;
    this.#expectedWarning = backend === 'gvisor' ? /^lea: warning: The runtime runsc is gVisor .*\n/m : '';
    this.env = {
      PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
      HOME: this.home,
      LEA_HOME: this.leaHome,
      ...(backend === 'gvisor' ? { LEA_BACKEND: 'docker', LEA_RUNTIME: 'runsc' } : { LEA_BACKEND: backend }),
      DOCKER_HOST: process.env.DOCKER_HOST,
      ...env,
    };
    for (const directory of [this.workspace, this.state]) mkdirSync(directory, { recursive: true });
    this.own(this.root);
    if (backend === 'firejail') this.#prelude = this.#withAccount();
    if (backend === 'kubernetes') {
      this.task = new InTask(this);
      this.program = this.task.program;
    }
    if (config || this.task) this.configure(config ?? {});
    if (agents) execFileSync('cp', ['-al', join(CACHE, 'agents/state/agents'), this.state]);
    onTestFinished(() => this.#dispose(), 60_000);
  }

  /** Where the host has what runs have written: the workspace, or the copy of the task that they went into. */
  get work(): string {
    return this.task?.copy ?? this.workspace;
  }

  /** Gives a tree to the world's user. */
  own(path: string) {
    execFileSync('chown', ['-hR', `${this.user.uid}:${this.user.gid}`, path]);
  }

  /** Makes a directory as the world's user. A relative path is in the workspace. */
  mkdir(path: string): string {
    const whole = path.startsWith('/') ? path : join(this.workspace, path);
    const first = mkdirSync(whole, { recursive: true });
    if (first) this.own(first);
    return whole;
  }

  write(path: string, content: string | Buffer, mode = 0o644): string {
    const whole = join(this.mkdir(dirname(path)), path.split('/').at(-1));
    writeFileSync(whole, content, { mode });
    this.own(whole);
    return whole;
  }

  /** Makes an empty file that runs under way can see. */
  async touch(name: string) {
    await (this.task ? this.task.inVolume(`touch ${name}`) : this.write(name, ''));
  }

  /** The names in the workspace, as runs under way have it. */
  async names(): Promise<string[]> {
    return this.task ? (await this.task.inVolume('ls -A')).split('\n') : namesIn(this.workspace);
  }

  configure(config: string | object): string {
    return this.configureIn(join(this.leaHome, 'config.yaml'), config);
  }

  configureIn(file: string, config: string | object): string {
    const whole = this.task ? withRegistry(config) : config;
    return this.write(file, typeof whole === 'string' ? whole : stringify(whole));
  }

  /** The command line that runs a program as the world's user, with the world's environment alone. */
  asUser(command: string[], env = {}): string[] {
    const variables = Object.entries({ ...this.env, ...env }).filter(([, value]) => value !== undefined);
    const identity = [`--reuid=${this.user.uid}`, `--regid=${this.user.gid}`, '--groups=lea-testbed'];
    const assignments = variables.map(([name, value]) => `${name}=${value}`);
    return [...this.#prelude, 'setpriv', ...identity, 'env', '-i', ...assignments, ...command];
  }

  /** Starts a program on the host. Its stdin stays open unless `input` is given. */
  spawn(command: string[], { env, cwd = this.workspace, input }: CallOptions = {}) {
    const [program, ...args] = this.asUser(command, env);
    const child = spawn(program, args, { cwd });
    this.#children.add(child);
    const chunks = { stdout: [], stderr: [] };
    for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => chunks[name].push(chunk));
    child.stdin.on('error', () => {});
    if (input !== undefined) child.stdin.end(input);
    const stdout = () => Buffer.concat(chunks.stdout).toString();
    const stderr = () => Buffer.concat(chunks.stderr).toString().replace(this.#expectedWarning, '');
    const done = new Promise<Result>((resolve) => {
      child.on('close', (code, signal) => {
        resolve({ code, signal, stdout: stdout(), stderr: stderr(), bytes: () => Buffer.concat(chunks.stdout) });
      });
    });
    return { child, stdout, stderr, done };
  }

  /** Starts lea, and does not wait for it. */
  start(args: string[], options?: CallOptions) {
    return this.spawn([this.program, ...args], options);
  }

  lea(args: string[], options?: CallOptions): Promise<Result> {
    return this.start(args, { input: '', ...options }).done;
  }

  /** Runs a bash script in the sandbox. */
  inside(script: string, options?: CallOptions): Promise<Result> {
    return this.lea(['run', '--quiet', 'bash', '-c', script], options);
  }

  /** Runs a bash script on the host, in which `lea` is the built CLI. */
  onHost(script: string, options?: CallOptions): Promise<Result> {
    return this.spawn(['bash', '-c', `lea() { "$0" "$@"; }; ${script}`, this.program], { input: '', ...options }).done;
  }

  /** Starts a run that lasts until its stdin is closed, and waits until it is under way. */
  async occupy(flags: string[] = [], options?: CallOptions) {
    const run = this.start(['run', ...flags, 'sh', '-c', 'echo ready; exec cat'], options);
    await new Promise((resolve, reject) => {
      run.child.stdout.once('data', resolve);
      run.done.then(({ stderr }) => reject(new Error(stderr)));
    });
    return run;
  }

  async sandboxes() {
    return JSON.parse((await this.lea(['ls', '--json'])).stdout);
  }

  /** `docker inspect` of one of a workspace's containers (`agent`, `proxy`) or networks (`internal`, `egress`). */
  async inspect(role: string, workspace = this.workspace) {
    const list = ['agent', 'proxy'].includes(role) ? ['ps', '-a'] : ['network', 'ls'];
    const id = await docker(
      ...list,
      '-q',
      `--filter=label=dev.lea.workspace=${workspace}`,
      `--filter=label=dev.lea.role=${role}`,
    );
    return id ? JSON.parse(await docker('inspect', id))[0] : undefined;
  }

  /** Firejail wants its user in the user database. The entry is seen by this world's commands alone. */
  #withAccount(): string[] {
    const passwd = join(this.root, 'passwd');
    const entry = `lea:x:${this.user.uid}:${this.user.gid}::${this.home}:/bin/bash`;
    writeFileSync(passwd, `${readFileSync('/etc/passwd', 'utf8')}${entry}\n`);
    return ['unshare', '--mount', 'sh', '-ec', 'mount --bind "$0" /etc/passwd; exec "$@"', passwd];
  }

  async #dispose() {
    for (const child of this.#children) child.kill('SIGKILL');
    await this.lea(['stop', '--all'], { cwd: '/' });
    // A monitor that has crashed says why nowhere else.
    const monitors = join(this.state, 'monitors');
    for (const name of namesIn(monitors).filter((one) => one.endsWith('.log')))
      console.error(readFileSync(join(monitors, name), 'utf8'));
    rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }
}

export interface Result {
  code: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
  bytes(): Buffer;
}
