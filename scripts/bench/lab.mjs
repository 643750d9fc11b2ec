import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
export const BACKENDS = { docker: 'Docker', bubblewrap: 'bubblewrap' };
export const HOST = 'bench.example';
const UID = 3338;

export async function exec(program, args, options = {}) {
  return (await promisify(execFile)(program, args, options)).stdout.trim();
}

/** An ordinary user with a copy of lea, a scrubbed environment and a made-up key. `close` takes it all away. */
export class Lab {
  #gid = Number(execFileSync('getent', ['group', 'lea-testbed']).toString().split(':')[2]);
  #endings = [() => rmSync(this.root, { recursive: true, force: true }), () => this.lea(['stop', '--all'])];
  #env;

  constructor(parent = '/var/tmp') {
    this.root = mkdtempSync(join(parent, 'lea-bench-'));
    this.home = join(this.root, 'home');
    this.state = join(this.root, 'lea/state');
    this.program = join(this.root, 'installed/dist/lea.cjs');
    this.certificate = join(this.home, 'far-side.crt');
    this.key = join(this.root, 'far-side.key');
    this.#env = {
      PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
      HOME: this.home,
      LEA_HOME: dirname(this.state),
      DOCKER_HOST: process.env.DOCKER_HOST,
      ANTHROPIC_API_KEY: 'made-up-key-of-the-benchmark-0123456789',
    };
    for (const name of ['package.json', 'dist', 'image'])
      cpSync(join(CHECKOUT, name), join(this.root, 'installed', name), { recursive: true });
    for (const directory of [this.home, this.state]) mkdirSync(directory, { recursive: true });
    this.own(this.root);
  }

  own(path) {
    execFileSync('chown', ['-R', `${UID}:${this.#gid}`, path]);
  }

  /** A small git repository that holds the benchmark's clients. */
  workspace(name) {
    const path = join(this.home, name);
    cpSync(join(CHECKOUT, 'scripts/bench/inside'), path, { recursive: true });
    execFileSync('git', ['init', '-q', path], { env: this.#env });
    this.own(path);
    return path;
  }

  /** JSON is YAML. */
  configure(settings) {
    writeFileSync(join(dirname(this.state), 'config.yaml'), JSON.stringify(settings));
    this.own(dirname(this.state));
  }

  start([program, ...args], cwd = this.home, stdin = 'pipe') {
    return spawn(program, args, { cwd, env: this.#env, uid: UID, gid: this.#gid, stdio: [stdin, 'pipe', 'pipe'] });
  }

  /** Gives the output and the time from start to exit. A command that fails must not pass for a quick one. */
  async run(command, cwd) {
    const start = performance.now();
    const child = this.start(command, cwd, 'ignore');
    const said = { stdout: '', stderr: '' };
    for (const name of Object.keys(said)) child[name].on('data', (chunk) => (said[name] += chunk));
    const [code] = await once(child, 'close');
    if (code !== 0) throw new Error(`${command.join(' ')} exited with ${code}\n${said.stderr}`);
    return { ms: performance.now() - start, stdout: said.stdout };
  }

  lea(args, cwd) {
    return this.run([this.program, ...args], cwd);
  }

  /** Starts a client in a sandbox. It answers each request with one line. */
  client(backend, cwd, script) {
    return this.converse(this.start([this.program, 'run', '--quiet', '--backend', backend, 'node', script], cwd));
  }

  converse(child) {
    child.stderr.on('data', (chunk) => process.stderr.write(chunk));
    const exited = once(child, 'close');
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const ask = async (request) => {
      child.stdin.write(`${JSON.stringify(request)}\n`);
      const { value, done } = await lines.next();
      if (done) throw new Error(`no answer to ${JSON.stringify(request)}`);
      return JSON.parse(value);
    };
    const end = () => {
      child.stdin.on('error', () => {}).end();
      return exited;
    };
    this.atClose(end);
    return { ask, end };
  }

  /** Settles when the command has said `ready`. util-linux's `script` stands in for the user's terminal. */
  async terminal(command, cwd) {
    const child = this.start(['script', '-qfc', `exec ${command}`, '/dev/null'], cwd);
    for (let seen = ''; !seen.includes('ready'); ) seen += (await once(child.stdout, 'data'))[0];
    return child;
  }

  /** Starts the servers of far-side.mjs, and lets sandboxes reach them. Gives their ports. */
  async farSide() {
    const { key } = this;
    const kind = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-days', '1'];
    const name = ['-subj', `/CN=${HOST}`, '-addext', `subjectAltName=DNS:${HOST}`];
    await exec('openssl', ['req', '-x509', ...kind, ...name, '-keyout', key, '-out', this.certificate]);
    const args = ['outside', process.execPath, join(CHECKOUT, 'scripts/bench/far-side.mjs')];
    const ports = await this.converse(spawn(join(CHECKOUT, 'scripts/testbed'), args)).ask({
      key,
      cert: this.certificate,
    });
    this.configure({
      caCertificates: [this.certificate],
      egress: {
        allow: ['default', ...[ports.source, ports.sink, ports.echo, ports.pages].map((port) => `${HOST}:${port}`)],
      },
      providers: { anthropic: { baseUrl: `https://${HOST}:${ports.model}` } },
    });
    return ports;
  }

  async sandboxIn(workspace) {
    return JSON.parse((await this.lea(['ls', '--json'])).stdout).find((each) => each.workspace === workspace).id;
  }

  /** What `docker inspect` says of a sandbox's `agent` or `proxy`. */
  async inspect(workspace, role) {
    const filters = [`workspace=${workspace}`, `role=${role}`].map((label) => `--filter=label=dev.lea.${label}`);
    return JSON.parse(await exec('docker', ['inspect', await exec('docker', ['ps', '-q', ...filters])]))[0];
  }

  /** The resident sets of a Docker sandbox's monitor, proxy and guest together. */
  async residentBytes(workspace) {
    const monitor = await exec('pgrep', ['-f', `monitor.cjs ${this.state} ${await this.sandboxIn(workspace)}`]);
    const containers = await Promise.all(['agent', 'proxy'].map((role) => this.inspect(workspace, role)));
    const inside = containers.map(({ State: { Pid } }) => readFileSync(`/proc/${Pid}/task/${Pid}/children`, 'utf8'));
    const resident = (pid) =>
      /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${Number.parseInt(pid, 10)}/status`, 'utf8'))[1];
    return [monitor, ...inside].reduce((sum, pid) => sum + resident(pid) * 1024, 0);
  }

  atClose(ending) {
    this.#endings.push(ending);
  }

  async close() {
    while (this.#endings.length > 0) {
      try {
        await this.#endings.pop()();
      } catch (error) {
        console.error(`bench: could not clear up: ${error.message}`);
      }
    }
  }
}
