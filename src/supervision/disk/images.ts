import { existsSync } from 'node:fs';
import type { Backend, SandboxPlan } from '../../backends/backend.ts';
import type { ImageShelf, StoredImage } from '../../backends/image-shelf.ts';
import { type BackendChoice, chooseBackend, openBackend } from '../../backends/select.ts';
import { messageOf } from '../../errors.ts';
import { knownSandboxes } from '../../sandbox/record.ts';
import type { Caller } from '../../sandbox/target.ts';
import { within } from '../../system/waiting.ts';
import { type Findings, type Litter, launchesUnderWay } from './litter.ts';
import { wantedPlans } from './wanted.ts';

const PATIENCE_MS = 15_000;
/** Of each kind, so that going back to the settings before costs no build. */
const SPARES = 1;

export interface ImageSurvey {
  images: (Omit<StoredImage, 'status'> & { status: StoredImage['status'] | 'unknown'; shelf: ImageShelf })[];
  /** Why some are missing from the list, or their use is unknown. */
  problems: string[];
}

/** On this caller's engine, and on each that a sandbox was started on. */
export async function surveyImages(caller: Caller, leaving: string[] = []): Promise<ImageSurvey> {
  const survey: ImageSurvey = { images: [], problems: [] };
  const choices = enginesOf(caller);
  if (choices.length === 0) return survey;
  const { items, doubt } = wantedPlans(caller, leaving);
  for (const choice of choices) {
    try {
      const shelf = (await openBackend(choice, caller)).images;
      if (!shelf) continue;
      const listed = await within(PATIENCE_MS, shelf.list(items));
      if (!listed) throw new Error(`The engine at ${choice.endpoint} is silent.`);
      for (const image of listed) {
        // One engine can go by two names.
        if (survey.images.some(({ tag, created }) => tag === image.tag && created === image.created)) continue;
        survey.images.push({ ...image, status: doubt && image.status === 'unused' ? 'unknown' : image.status, shelf });
      }
    } catch (error) {
      survey.problems.push(messageOf(error));
    }
  }
  if (doubt && survey.images.some(({ status }) => status === 'unknown')) survey.problems.push(doubt);
  return survey;
}

export async function unusedImages(caller: Caller, leaving: string[]): Promise<Findings> {
  const { images, problems } = await surveyImages(caller, leaving);
  const asLitter = ({ tag, bytes, shelf }: ImageSurvey['images'][number]): Litter => ({
    ...{ kind: 'image', name: tag, bytes, why: "no sandbox's settings lead to it" },
    async remove() {
      const { items, doubt } = wantedPlans(caller);
      return !doubt && launchesUnderWay(caller.paths).length === 0 && (await shelf.remove([tag], items)).length > 0;
    },
  });
  return {
    litter: images.filter(({ status }) => status === 'unused').map(asLitter),
    kept: problems.map((problem) => `images: ${problem}`),
  };
}

/** After a build for `plan`, removes the unused images but the latest. Whatever stands in the way, they wait for the next. */
export async function clearSuperseded(caller: Caller, { images }: Backend, plan: SandboxPlan): Promise<void> {
  try {
    const { items, doubt } = wantedPlans(caller);
    if (!images || doubt || launchesUnderWay(caller.paths).some((id) => id !== plan.id)) return;
    const wanted = [...items, plan];
    const unused = (await images.list(wanted)).filter(({ status }) => status === 'unused').map(({ tag }) => tag);
    const removed = await images.remove(beyondSpares(unused), wanted);
    if (removed.length > 0) caller.report.note(`removed what no sandbox uses any more: ${removed.join(', ')}`);
  } catch (error) {
    caller.report.warn(`could not remove old images: ${messageOf(error)}`);
  }
}

/** `tags` has the newest first. */
function beyondSpares(tags: string[]): string[] {
  const kindOf = (tag: string) => tag.split(':')[0];
  return tags.filter((tag, at) => tags.slice(0, at).filter((newer) => kindOf(newer) === kindOf(tag)).length >= SPARES);
}

function enginesOf(caller: Caller): BackendChoice[] {
  const recorded = knownSandboxes(caller.paths).map(({ record }) => record.backend);
  const choices = recorded.filter(({ name, endpoint }) => name === 'docker' && existsSync(endpoint));
  try {
    choices.unshift(chooseBackend('docker', caller, caller.paths.state));
  } catch {
    // There is no engine.
  }
  return [...new Map(choices.map((choice) => [choice.endpoint, choice])).values()];
}
