import { spawn } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { readCertificates } from '../config/certificates.ts';
import type { KeySource } from '../config/key-sources.ts';
import { LeaError, messageOf } from '../errors.ts';
import { parseJson } from '../policy/api/json.ts';
import type { HostEnvironment } from '../policy/environment.ts';
import { isWithin } from '../policy/paths.ts';
import { plainText } from '../policy/text.ts';
import { writableAt, writableIn } from '../policy/writable.ts';
import { waypoints } from '../system/links.ts';
import { findProgram, interpreterOf } from '../system/programs.ts';

/** Long enough to unlock a password manager. */
const PATIENCE_MS = 120_000;
const MOST_BYTES = 64 * 1024;

export interface FetchedKey {
  secret: string;
  /** In milliseconds since 1970, if the key or its program says. */
  expires: number | undefined;
}

type KeyCommand = Pick<KeySource, 'command' | 'label' | 'fix' | 'own'>;

export interface HostSide {
  env: HostEnvironment;
  home: string;
  /** What a sandbox can write, or once could. */
  hostile: string[];
}

/** Runs the command with nothing that a sandbox could have written. */
export async function fetchKey(source: KeyCommand, host: HostSide): Promise<FetchedKey> {
  if (!source.own) return run(source, host);
  // Node takes further authorities from one file alone.
  const files = source.own.certificates.filter(
    (path) => !writableAt(path, isWithin, { ...host, writable: host.hostile, waypoints }),
  );
  const directory = mkdtempSync(join(tmpdir(), 'lea-authorities-'));
  try {
    const NODE_EXTRA_CA_CERTS = join(directory, 'all.pem');
    writeFileSync(NODE_EXTRA_CA_CERTS, readCertificates(files).join('\n'));
    return await run(source, { ...host, env: { ...host.env, ...source.own.env, NODE_EXTRA_CA_CERTS } });
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

async function run(source: KeyCommand, host: HostSide): Promise<FetchedKey> {
  const { label, fix } = source;
  const { stdout, failure, lastWords } = await outputOf(checkKeyCommand(source, host));
  const key = failure === undefined ? readKey(stdout, Date.now()) : undefined;
  if (key) return key;
  const told = Object(source.own && parseJson(stdout));
  if (told.cause) throw new LeaError(plainText(told.cause), plainText(told.fix ?? fix));
  const noKey = `printed no key${stdout.trim().startsWith('{') ? ' under access_token or token' : ''}`;
  throw new LeaError(`${label} ${failure ?? noKey}${lastWords && `: ${lastWords}`}.`, fix);
}

/** Runs what `checkKeyCommand` gave, within limits of time and size. */
export async function outputOf({ program, args, env }: { program: string; args: string[]; env: HostEnvironment }) {
  const child = spawn(program, args, { cwd: '/', env, stdio: ['ignore', 'pipe', 'pipe'] });
  const said = { stdout: '', stderr: '' };
  const failure = await new Promise<string | undefined>((end) => {
    const timer = setTimeout(end, PATIENCE_MS, `gave no key in ${PATIENCE_MS / 60_000} minutes`);
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (chunk) => {
        said[name] += chunk;
        if (said[name].length > MOST_BYTES) end(`printed more than ${MOST_BYTES / 1024} KiB`);
      });
    }
    child.once('error', (error) =>
      end(`could not be started (${messageOf(error)}); check its #! line, and that its lines end in LF`),
    );
    // An agent that it has started, as gpg does, may keep its output open.
    child.once('exit', () => setTimeout(() => [child.stdout, child.stderr].map((one) => one.destroy()), 500).unref());
    child.once('close', (code, signal) => {
      clearTimeout(timer);
      end(code === 0 ? undefined : `ended with ${signal ?? code}`);
    });
  });
  child.kill('SIGKILL');
  const lastWords = plainText(said.stderr.trim().split('\n').slice(-3).join(' ').slice(-400)).replace(/\.$/, '');
  return { stdout: said.stdout, failure, lastWords };
}

/** The first line, as password managers give it, or a token in JSON, as an OAuth server gives it. */
export function readKey(output: string, now: number): FetchedKey | undefined {
  const whole = output.trim();
  const [line] = whole.split('\n');
  const told = whole.startsWith('{') ? Object(parseJson(whole)) : { token: line?.trim() };
  const secret: unknown = told.access_token ?? told.accessToken ?? told.token;
  if (typeof secret !== 'string' || !/^[\x20-\x7e]+$/.test(secret)) return undefined;
  const claims = Buffer.from(/^[\w-]+\.([\w-]+)\.[\w-]*$/.exec(secret)?.[1] ?? '', 'base64url').toString();
  const times = [
    told.expires_in && now + told.expires_in * 1000,
    Date.parse(told.expires_at),
    Object(parseJson(claims)).exp * 1000,
  ];
  return { secret, expires: times.find((time) => time > 0) };
}

/** Gives what to run, or throws if it is missing or may not run. */
export function checkKeyCommand({ command, label, own }: KeyCommand, { env, home, hostile }: HostSide) {
  const holderOf = (text: string) => writableIn(text, '/', isWithin, { home, writable: hostile, waypoints });
  const [name = '', ...args] = command.map((word) => word.replace(/^~(?=\/)/, home));
  const PATH = (env.PATH ?? '')
    .split(delimiter)
    .filter((entry) => isAbsolute(entry) && !holderOf(entry))
    .join(delimiter);
  // Yarn, direnv and Python's environments point such variables as NODE_OPTIONS into the workspace.
  const clean = { ...Object.fromEntries(Object.entries(env).filter(([, value]) => !holderOf(value ?? ''))), PATH };
  // lea's own installation is read-only inside, even as a workspace.
  if (own) return { program: name, args, env: clean };
  const program = isAbsolute(name) ? findProgram(basename(name), dirname(name)) : findProgram(name, PATH, hostile);
  for (const word of [name, ...args, (program && interpreterOf(program)) ?? '']) {
    const holder = holderOf(word);
    if (!holder) continue;
    const fix = 'Keep the program and its files outside every workspace.';
    throw new LeaError(`${label} leads into ${holder}, which a sandbox can write.`, fix);
  }
  if (program) return { program, args, env: clean };
  throw new LeaError(`${label} names ${name}, which is no program on this machine.`, fixFor(name));
}

function fixFor(name: string): string {
  if (isAbsolute(name) && existsSync(name)) return `Make it one: chmod +x ${name}`;
  if (/\s/.test(name)) return 'Write each word as an entry of the list.';
  return 'Install it, or give its whole path, from / or ~/. No variable is expanded.';
}
