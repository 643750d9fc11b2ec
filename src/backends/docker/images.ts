import { basename } from 'node:path';
import { Readable } from 'node:stream';
import { pack } from 'tar-stream';
import { LeaError } from '../../errors.ts';
import { trustVariables } from '../../policy/trust.ts';
import type { Reporter } from '../../system/reporter.ts';
import { trustFiles } from '../system-files.ts';
import { readBuildOutput } from './build-output.ts';
import type { Engine } from './engine.ts';
import { LABEL } from './names.ts';
import type { Recipe } from './recipes.ts';
import type { Relay } from './relay.ts';

/** How a build reaches its registries. No part of an image's name, since it does not change what is installed. */
export interface BuildAccess {
  authorities: string[];
  relay?: Relay | undefined;
}

const UNKNOWN_PACKAGE =
  /^E: (?:Unable to locate package (\S+)|Package '(\S+)' has no installation|Version '\S+' for '(\S+)')/;
const UNFIT_BASE = /^E: The base has no (\S+)$/;
const LINES_SHOWN_ON_FAILURE = 12;
const SILENCE_MS = 10_000;

export async function buildImage(
  engine: Engine,
  recipe: Recipe,
  report: Reporter,
  { authorities, relay }: BuildAccess,
): Promise<void> {
  report.note(`building the ${recipe.role} image; later launches reuse it`);
  const labels = { [LABEL.series]: recipe.series };
  const output = await engine.build(contextOf(recipe, authorities), {
    t: recipe.tag,
    // The builder's cache tells some proxy arguments from none, so there is always one.
    buildargs: {
      no_proxy: 'localhost',
      ...recipe.args,
      ...(authorities.length > 0 && trustVariables()),
      ...relay?.variables,
    },
    ...(relay && { networkmode: relay.network }),
    ...(recipe.custom && { dockerfile: recipe.custom.name }),
    labels,
    forcerm: true,
  });

  const recent: string[] = [];
  let lastShown = performance.now();
  for await (const told of readBuildOutput(output)) {
    if ('failure' in told) throw explainFailure(recipe, recent, told.failure);
    const { line } = told;
    if (line.startsWith('--->')) continue;
    if (recent.push(line) > LINES_SHOWN_ON_FAILURE) recent.shift();
    if (!/^Step \S+ : (FROM|RUN)/.test(line) && performance.now() - lastShown < SILENCE_MS) continue;
    report.note(`  ${line.slice(0, 90)}`);
    lastShown = performance.now();
  }
  if (!(await engine.hasImage(recipe.tag))) {
    throw new LeaError(`The build of the ${recipe.role} image was cut short.`, 'Run: lea build');
  }
  for (const tag of await engine.listImageTags(labels)) {
    if (tag !== recipe.tag && tag.startsWith(`lea-${recipe.role}:`)) await engine.removeImage(tag);
  }
}

function explainFailure(recipe: Recipe, recent: string[], last: string): LeaError {
  if (recipe.custom) {
    const cause = [`${recipe.custom.path} could not be built:`, ...recent, last].join('\n  ');
    return new LeaError(cause, 'Correct that file, which image.dockerfile names, then run: lea build');
  }
  const lacking = recent.map((line) => UNFIT_BASE.exec(line)?.[1]).find(Boolean);
  if (lacking) {
    return new LeaError(
      `The image from image.base or image.dockerfile has no ${lacking}.`,
      'Start from a Debian image that has Node and npm, such as node:24-trixie-slim.',
    );
  }
  const asked = String(recipe.files.packages)
    .split('\n')
    .map((line) => line.split('=')[0]);
  const missing = recent.map((line) => UNKNOWN_PACKAGE.exec(line)?.slice(1).join(''));
  const unknown = missing.filter((name) => name && asked.includes(name));
  // apt knows no package at all when it could not fetch its lists.
  if (unknown.length > 0 && !recent.some((line) => line.includes('failed to download'))) {
    return new LeaError(
      `apt cannot find ${unknown.join(', ')}, as named in image.packages.`,
      'Check the name, and any version, at https://packages.debian.org, then run: lea config edit',
    );
  }
  return new LeaError(
    [`The ${recipe.role} image could not be built:`, ...recent, last].join('\n  '),
    "Check that the engine can reach its registries (a company's network may need egress.upstreamProxy and caCertificates) and that the image settings are right, then run: lea build",
  );
}

function contextOf(recipe: Recipe, authorities: string[]): Readable {
  const archive = pack();
  archive.entry({ name: 'trust', type: 'directory', mode: 0o755 });
  for (const [path, content] of Object.entries(trustFiles(authorities))) {
    archive.entry({ name: `trust/${basename(path)}`, mode: 0o644 }, content);
  }
  for (const [name, content] of Object.entries(recipe.files)) {
    const runs = recipe.custom?.executables.includes(name) || name.startsWith('guest/bin/');
    archive.entry({ name, mode: runs ? 0o755 : 0o644 }, content);
  }
  archive.finalize();
  return Readable.from(archive);
}
