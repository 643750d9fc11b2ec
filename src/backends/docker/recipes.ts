import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { DEFAULTS } from '../../config/schema.ts';
import { CLIPBOARD_COMMANDS } from '../../policy/inside.ts';
import { digest } from '../../system/digest.ts';
import { INSTALLATION, installed } from '../../system/installation.ts';
import type { SandboxPlan } from '../backend.ts';
import { findContext, isProgram, refuseWritableInputs, withRealPaths } from '../build-context.ts';
import { contentOf } from '../build-files.ts';
import { GUEST_FILES, programsRevision } from '../image.ts';

/** Everything that goes into an image. */
export interface Recipe {
  role: 'agent' | 'proxy' | 'base';
  files: Record<string, Buffer>;
  args: Record<string, string>;
  /** Named after the content, so that an image is built when, and only when, something in it has changed. */
  tag: string;
  /** The same across upgrades of one installation: an image replaces the older ones of its series. */
  series: string;
  /** Given when the Dockerfile is the user's. */
  custom?: { path: string; name: string; executables: string[] };
}

const NESTED_FILES = [
  ...['docker', 'docker-compose', 'lea-crun', 'podman'].map((name) => `nested/bin/${name}`),
  ...['containers', 'mounts', 'registries', 'shared-network', 'storage'].map((name) => `nested/etc/${name}.conf`),
  ...['compose.jq', 'prepare.sh', 'serve.sh', 'trust.jq'].map((name) => `nested/etc/${name}`),
];

export function recipesFor(plan: SandboxPlan): { agent: Recipe; proxy: Recipe; base?: Recipe } {
  const { image, nested } = plan;
  const base = image.dockerfile === null ? undefined : baseRecipe(image.dockerfile, plan);
  const packages = [...new Set(image.packages)].sort().map((name) => `${name}\n`);
  const agentFiles = {
    Dockerfile: agentDockerfile(plan),
    ...Object.fromEntries(GUEST_FILES.map((name) => [`guest/${name}`, read(`dist/guest/${name}`)])),
    ...Object.fromEntries(CLIPBOARD_COMMANDS.map((name) => [`guest/bin/${name}`, read(`dist/guest/bin/${name}`)])),
    ...(nested && Object.fromEntries(NESTED_FILES.map((name) => [name, read(`image/${name}`)]))),
    packages: Buffer.from(packages.join('')),
  };
  const proxyFiles = { Dockerfile: read('image/proxy/Dockerfile'), 'proxy.cjs': read('dist/proxy.cjs') };
  return {
    agent: recipe('agent', agentFiles, { BASE: base?.tag ?? image.base }, [{ ...image, packages }, nested]),
    proxy: recipe('proxy', proxyFiles, {}, []),
    ...(base && { base }),
  };
}

/** Changes when either image would, and is quicker to tell than their tags. */
export function recipesRevision(plan: SandboxPlan): string {
  const { image, nested } = plan;
  return digest(
    programsRevision(),
    JSON.stringify([image.base, [...new Set(image.packages)].sort()]),
    image.dockerfile === null ? '' : baseRecipe(image.dockerfile, plan).tag,
    agentDockerfile(plan),
    ...['proxy/Dockerfile', ...(nested ? NESTED_FILES : [])].map((name) => read(`image/${name}`)),
  );
}

/** The user's Dockerfile makes the base, so that lea's own layers come last whatever it does. */
function baseRecipe(path: string, { image, workspace, mounts }: SandboxPlan): Recipe {
  const writable = mounts.filter((mount) => mount.writable).map(({ source }) => source);
  refuseWritableInputs(image, [workspace, ...writable]);
  const real = withRealPaths(image);
  const context = findContext(real.dockerfile ?? path, real.context);
  const named = context.files.map((file) => [relative(context.root, file.path), file] as const);
  const name = '.lea.Dockerfile';
  const files = Object.fromEntries(
    [[name, context.dockerfile] as const, ...named].map(([key, file]) => [key, contentOf(file)]),
  );
  const custom = { path, name, executables: named.filter(([, file]) => isProgram(file)).map(([key]) => key) };
  return { ...recipe('base', files, { BASE: image.base }, [path, image.base], custom), custom };
}

/** Optional layers go after the big ones, which every image then shares, and before setuid bits are cleared. */
function agentDockerfile({ image, nested }: SandboxPlan): Buffer {
  const text = (path: string) => String(read(`image/${path}`));
  const isForeign = image.dockerfile !== null || image.base !== DEFAULTS.image.base;
  return Buffer.from(
    text('agent/Dockerfile')
      .replace(/^FROM .*\n/m, (from) => from + (isForeign ? text('agent/foreign-base') : ''))
      .replace('# nested/layers\n', () => (nested ? text('nested/layers') : ''))
      .replace('# toolchains/*\n', () => image.toolchains.map((name) => text(`toolchains/${name}`)).join('\n')),
  );
}

function read(path: string): Buffer {
  return readFileSync(installed(path));
}

/** `choices` are the settings that set an image apart from others, which it must therefore not replace. */
function recipe(
  role: Recipe['role'],
  files: Recipe['files'],
  args: Recipe['args'],
  choices: unknown[],
  custom?: Recipe['custom'],
): Recipe {
  const series = digest(INSTALLATION, JSON.stringify([role, choices]));
  const layout = JSON.stringify([Object.keys(files), args, custom]);
  return { role, files, args, series, tag: `lea-${role}:${digest(layout, ...Object.values(files))}` };
}
