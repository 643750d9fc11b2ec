import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import * as z from 'zod';
import { LeaError } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import { ifPresent, parseStored } from '../../system/files.ts';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';
import type { Host } from '../backend.ts';

const HUB = 'https://index.docker.io/v1/';
/** A helper may wait for the user to unlock a keychain. */
const HELPER_MS = 120_000;

const text = z.string().optional();
const configSchema = z.object({
  auths: z.record(z.string(), z.object({ auth: text, identitytoken: text })).nullish(),
  credsStore: text,
  credHelpers: z.record(z.string(), z.string()).nullish(),
});
const answerSchema = z.object({ Username: z.string(), Secret: z.string() });

/** As an engine takes it. With only an address, it is nobody's. */
export interface Login {
  serveraddress: string;
  username?: string;
  password?: string;
  identitytoken?: string;
}

/** A name that starts with no host is on Docker Hub. */
export function registryOf(image: string): string {
  const [first = ''] = image.split('/');
  return /[.:]|^localhost$/.test(first) && first !== 'index.docker.io' ? first : 'docker.io';
}

/** The login that `docker push` would use for an image. No helper is taken from a `hostile` directory. */
export async function findLogin(image: string, host: Host, hostile: string[]): Promise<Login> {
  const registry = registryOf(image);
  const serveraddress = registry === 'docker.io' ? HUB : registry;
  const file = join(host.env.DOCKER_CONFIG || join(host.paths.home, '.docker'), 'config.json');
  const config = parseStored(ifPresent(() => readFileSync(file, 'utf8'))?.trim() || '{}', configSchema);
  if (!config) throw new LeaError(`${file} is damaged.`, `Correct it, or remove it and run: docker login ${registry}`);
  const helper = config.credHelpers?.[serveraddress] ?? config.credsStore;
  if (helper)
    return { serveraddress, ...(await askHelper(`docker-credential-${helper}`, serveraddress, host, hostile)) };

  const hostOf = (address: string) => address.replace(/^https?:\/\//, '').split('/')[0];
  const isOurs = (address: string) => hostOf(address) === hostOf(serveraddress);
  const saved = config.auths?.[serveraddress] ?? Object.entries(config.auths ?? {}).find(([key]) => isOurs(key))?.[1];
  const [username, ...password] = String(Buffer.from(saved?.auth ?? '', 'base64')).split(':');
  return {
    serveraddress,
    ...(username && { username, password: password.join(':') }),
    ...(saved?.identitytoken && { identitytoken: saved.identitytoken }),
  };
}

async function askHelper(name: string, address: string, { env, paths }: Host, hostile: string[]) {
  const program = name.includes('/') ? undefined : findProgram(name, `${env.PATH ?? ''}:${SYSTEM_PATH}`, hostile);
  if (!program) {
    const fix = "Put it on PATH, or correct credsStore or credHelpers in Docker's config.json.";
    throw new LeaError(`${name}, which keeps your login for ${address}, was not found.`, fix);
  }
  const failure = (why: string) =>
    new LeaError(`${name} gave no login for ${address}: ${why}`, `Log in again, as with: docker login ${address}`);
  const asked = promisify(execFile)(program, ['get'], { cwd: paths.home, env, timeout: HELPER_MS });
  asked.child.stdin?.on('error', () => {}).end(address);
  const done = await asked.catch(({ stdout = '', stderr = '' }: { stdout?: string; stderr?: string }) => {
    if (stdout.includes('credentials not found')) return undefined;
    // Its errors go to stdout, where a login would be too.
    const said = (stdout.includes('Secret') ? '' : stdout.trim()) || stderr.trim() || 'it failed without a word';
    throw failure(plainText(said.slice(0, 300)));
  });
  if (!done) return {};
  const answer = parseStored(done.stdout, answerSchema);
  if (!answer) throw failure('its answer cannot be read');
  const { Username: username, Secret: secret } = answer;
  return username === '<token>' ? { identitytoken: secret } : { username, password: secret };
}
