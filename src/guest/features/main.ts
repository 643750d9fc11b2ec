// Installs dev container features. It runs as root in a step of the image's build, and never in a sandbox or on the host.
import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type ParseError, parse } from 'jsonc-parser/lib/esm/main.js';
import type { Environment } from '../../policy/environment.ts';
import { type FeatureOrder, parseReference } from '../../policy/features.ts';
import { INSIDE } from '../../policy/inside.ts';
import { download } from './download.ts';
import { containerVariables, leftOut, type Manifest, type Options, optionVariables } from './manifest.ts';
import { type Feature, installationOrder, isLocalName } from './order.ts';

const HERE = import.meta.dirname;
const MAX_FEATURES = 100;
/** A sandbox's user is not in its image, which many can share. */
const USERS = {
  _REMOTE_USER: 'root',
  _REMOTE_USER_HOME: '/root',
  _CONTAINER_USER: 'root',
  _CONTAINER_USER_HOME: '/root',
};

/** The features that were asked for, and all that they depend on. */
async function gather(orders: FeatureOrder[]): Promise<Feature[]> {
  const features: Feature[] = [];
  const add = async (reference: string, options: Options, local?: string): Promise<Feature> => {
    const known = features.find((one) => one.reference === reference && isDeepStrictEqual(one.options, options));
    if (known) return known;
    if (features.length === MAX_FEATURES) throw new Error(`there are more than ${MAX_FEATURES} features`);
    try {
      const directory = local === undefined ? await unpack(reference) : join(HERE, local);
      const feature = { reference, options, directory, manifest: readManifest(directory), needs: [] };
      features.push(feature);
      return feature;
    } catch (error) {
      throw new Error(`${reference}: ${(error as Error).message}`);
    }
  };
  for (const { reference, options, directory } of orders) await add(reference, options, directory);
  // The list grows as dependencies are found.
  for (const { manifest, needs } of features) {
    for (const [name, given] of Object.entries(manifest.dependsOn ?? {})) {
      const options = Object.entries(typeof given === 'string' ? { version: given } : given);
      const local = features.find(({ reference }) => isLocalName(name, reference));
      needs.push(local ?? (await add(name, Object.fromEntries(options.map(([key, value]) => [key, String(value)])))));
    }
  }
  return features;
}

async function unpack(reference: string): Promise<string> {
  const source = parseReference(reference);
  if (!source || source.kind === 'local') throw new Error('another feature needs it, and image.features lacks it');
  const directory = mkdtempSync(join(HERE, 'remote-'));
  writeFileSync(`${directory}.tar`, await download(source));
  execFileSync('tar', ['--no-same-owner', '-xf', `${directory}.tar`, '-C', directory]);
  // Its script may run parts as another user.
  chmodSync(directory, 0o755);
  return directory;
}

function readManifest(directory: string): Manifest {
  const absent = ['devcontainer-feature.json', 'install.sh'].find((name) => !existsSync(join(directory, name)));
  if (absent) throw new Error(`it has no ${absent}`);
  const errors: ParseError[] = [];
  const text = readFileSync(join(directory, 'devcontainer-feature.json'), 'utf8');
  const manifest = parse(text, errors, { allowTrailingComma: true });
  if (errors.length > 0 || Object(manifest) !== manifest) throw new Error('its devcontainer-feature.json is not JSON');
  return manifest;
}

function install({ reference, directory, manifest, options }: Feature, env: Environment): void {
  console.log(`lea: step: installing ${reference}`);
  const omitted = leftOut(manifest);
  if (omitted.length > 0) console.log(`lea: warning: ${reference} asks for ${omitted.join(', ')}, which lea left out`);
  chmodSync(join(directory, 'install.sh'), 0o755);
  // Through a shell, which also runs a script that names no interpreter.
  const { status, signal } = spawnSync('/bin/sh', ['-c', './install.sh 2>&1'], {
    cwd: directory,
    env: { ...env, ...USERS, ...optionVariables(manifest, options) },
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  if (status !== 0) throw new Error(`${reference}: its install.sh ended with ${status ?? signal}`);
}

async function main(): Promise<void> {
  const orders: FeatureOrder[] = JSON.parse(readFileSync(join(HERE, 'orders.json'), 'utf8'));
  const own = process.env as Environment;
  const set: Environment = {};
  mkdirSync('/root', { recursive: true });
  for (const feature of installationOrder(await gather(orders))) {
    Object.assign(set, containerVariables(feature.manifest, { ...own, ...set }));
    install(feature, { ...own, ...set });
  }
  // A run must get to what was installed in that home.
  chmodSync('/root', statSync('/root').mode | 0o001);
  writeFileSync(INSIDE.featureVariables, JSON.stringify(set));
}

main().catch((error: Error) => {
  console.log(`lea: feature: ${error.message.replace(/\s+/g, ' ')}`);
  process.exitCode = 1;
});
