import { LeaError } from '../../errors.ts';
import { trustVariables } from '../../policy/trust.ts';
import type { Reporter } from '../../system/reporter.ts';
import type { ImagePlan } from '../image.ts';
import { archiveOf } from './build-archive.ts';
import { explainFailure, type Failure } from './build-failure.ts';
import { readBuildOutput } from './build-output.ts';
import { type Engine, EngineError, podmanOf } from './engine.ts';
import { LABEL } from './names.ts';
import type { Recipe } from './recipes.ts';
import type { Relay } from './relay.ts';

/** How a build reaches its registries, and whom it is for. No part of an image's name: it changes nothing in it. */
export interface BuildFacts {
  authorities: string[];
  relay?: Relay | undefined;
  /** For the label `builtFor`. */
  owner?: string | undefined;
  /** The settings to name when it fails. */
  image: ImagePlan;
}

const LINES_SHOWN_ON_FAILURE = 12;
const SILENCE_MS = 10_000;
const STEP = /^(Step \S+ : |\[[^\]]*\d+\/\d+\] )(FROM|RUN)|^lea: step: /;
const WARNING = 'lea: warning: ';
/** BuildKit asks a client's session for a registry's token, even a public one. lea opens none, and has the engine pull. */
const UNPULLED =
  /(?:source metadata for|image config for|resolve image config) (?:docker-image:\/\/)?(\S+): no active sessions/;

export async function buildImage(engine: Engine, recipe: Recipe, facts: BuildFacts, report: Reporter): Promise<void> {
  report.note(`building the ${recipe.role} image; later launches reuse it`);
  // lea's own steps need nothing of BuildKit, and Podman's one builder takes all that it does.
  const usesBuildKit = recipe.custom !== undefined && podmanOf(await engine.version()) === undefined;
  const pulled = new Set<string>();
  for (;;) {
    const failure = await follow(startBuild(engine, recipe, facts, usesBuildKit), report);
    if (!failure) break;
    const name = UNPULLED.exec(failure.last)?.[1];
    if (name === undefined || pulled.has(name)) throw explainFailure(recipe, facts.image, failure);
    pulled.add(name);
    report.note(`  pulling ${name}`);
    const unpulled = await follow(engine.pull(name), report);
    if (unpulled) {
      const fix = `Check its name in ${facts.image.dockerfile}. If it needs a login, first run: docker pull ${name}`;
      throw new LeaError(`The engine cannot pull ${name}: ${unpulled.last}`, fix);
    }
  }
  if (!(await engine.hasImage(recipe.tag))) {
    throw new LeaError(`The build of the ${recipe.role} image was cut short.`, 'Run: lea build');
  }
}

function startBuild(engine: Engine, recipe: Recipe, { authorities, relay, owner }: BuildFacts, usesBuildKit: boolean) {
  const { custom } = recipe;
  return engine.build(archiveOf(recipe, authorities), usesBuildKit, {
    t: recipe.tag,
    // The builder's cache tells some proxy arguments from none, so there is always one.
    buildargs: {
      no_proxy: 'localhost',
      ...recipe.args,
      ...(authorities.length > 0 && trustVariables()),
      ...(usesBuildKit ? relay?.bridgeVariables : relay?.variables),
    },
    ...(relay && !usesBuildKit && { networkmode: relay.network }),
    ...(custom && { dockerfile: custom.name }),
    ...(custom?.target && { target: custom.target }),
    labels: { [LABEL.series]: recipe.series, [LABEL.image]: recipe.role, ...(owner && { [LABEL.builtFor]: owner }) },
    forcerm: true,
  });
}

/** Shows its steps and warnings, and a sign of life. */
export async function follow(started: Promise<NodeJS.ReadableStream>, report: Reporter): Promise<Failure | undefined> {
  const output = await started.catch((error) => (error instanceof EngineError ? error : Promise.reject(error)));
  if (output instanceof EngineError) return { recent: [], last: output.message };
  const recent: string[] = [];
  let lastShown = performance.now();
  for await (const told of readBuildOutput(output)) {
    if ('failure' in told) return { recent, last: told.failure };
    const { line } = told;
    if (line.startsWith('--->')) continue;
    if (recent.push(line) > LINES_SHOWN_ON_FAILURE) recent.shift();
    if (line.startsWith(WARNING)) report.warn(line.slice(WARNING.length));
    else if (STEP.test(line) || performance.now() - lastShown >= SILENCE_MS) {
      report.note(`  ${line.replace('lea: step: ', '').slice(0, 90)}`);
      lastShown = performance.now();
    }
  }
  return undefined;
}
