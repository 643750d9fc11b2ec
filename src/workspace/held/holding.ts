import { basename, dirname, resolve } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { waypoints } from '../../system/links.ts';
import type { Hazard } from '../git/hazards.ts';
import { identityAt } from '../listing.ts';
import { childOf } from '../snapshots/names.ts';
import type { Mover } from './move.ts';
import type { HeldStore, Unit } from './store.ts';
import { type Item, isSame, TooLarge } from './trees.ts';

/** Between the deletion and the new file, when an editor or git saves. */
const SAVING_MS = 2_000;

export interface Scene {
  /** Held files and directories, and what else must not change on the host. */
  held: Hazard[];
  /** Whether a run may have written since the last look. */
  isBusy: boolean;
  /** Whether a mount keeps runs from the very file that is there now. */
  isCovered(path: string): boolean;
  /** Whether the user's own index has these files, as after a checkout on the host. */
  isCheckedOut(files: [path: string, item: Item][]): boolean;
}

/** `adopt` takes it as the user's, `capture` as a run's. A `duplicate` of another held file is harmless while it lasts. */
type Verdict = 'adopt' | 'capture' | 'duplicate';

/** Decides whose each held file on the host is. The kernel does not say who wrote one, so doubt goes against it. */
export class Holding {
  /** What was covered at the last look, by its unit. No run can have removed or replaced that. */
  readonly #covered = new Map<string, { parent: string | undefined; goneAt?: number }>();
  readonly #mover: Mover;

  constructor(mover: Mover) {
    this.#mover = mover;
  }

  /** Whether a run may have written one, or can write one that ought to be covered. It changes nothing. */
  isExposed(store: HeldStore, scene: Scene, isCoverable: (path: string) => boolean): boolean {
    return scene.held.some((one) => {
      if (scene.isCovered(one.path)) return false;
      const verdict = this.#judge(store, { ...scene, isCheckedOut: () => false }, one);
      return verdict === 'capture' || (verdict === 'adopt' && isCoverable(one.path));
    });
  }

  /** Gives what it took from the host, and what is too large to copy. */
  settle(store: HeldStore, scene: Scene): { captured: string[]; oversized: string[] } {
    followMoves(store, scene.held);
    const [captured, oversized]: [string[], string[]] = [[], []];
    for (const one of scene.held) {
      const { path, split } = one;
      try {
        const verdict = this.#judge(store, scene, one);
        if (verdict === 'adopt') store.adopt(path);
        if (verdict !== 'capture') continue;
        if (split) store.captureSettings(path, split(knownAt(store, path)));
        else store.capture(path, this.#mover);
        captured.push(path);
      } catch (error) {
        if (!(error instanceof TooLarge) || (scene.isBusy && !scene.isCovered(path))) throw error;
        oversized.push(path);
      }
    }
    for (const unit of store.units.filter(({ path, copy }) => !copy && !identityAt(path))) {
      const seen = this.#covered.get(unit.id);
      if (seen) seen.goneAt ??= performance.now();
      store.adopt(unit.path);
    }
    return { captured, oversized };
  }

  noteCovered(units: Unit[], isCovered: (path: string) => boolean): void {
    for (const { id, path } of units) {
      if (isCovered(path)) this.#covered.set(id, { parent: identityAt(dirname(path)) });
      else if (this.#covered.get(id)?.goneAt === undefined || identityAt(path)) this.#covered.delete(id);
    }
  }

  #judge(store: HeldStore, scene: Scene, { path, split }: Hazard): Verdict {
    if (!scene.isBusy || scene.isCovered(path) || this.#wasReplaced(store.at(path))) return 'adopt';
    if (split) return split(knownAt(store, path)).rest ? 'capture' : 'adopt';
    const strays = [...store.strays(path)];
    const isNamesake = (unit: Unit) => basename(unit.path) === basename(path) && this.#covered.has(unit.id);
    const namesakes = store.at(path) ? [] : store.units.filter(isNamesake);
    const isDuplicate = namesakes.some((unit) => {
      const base = store.baseOf(unit);
      return strays.every(([name, item]) => isSame(item, base.get(name)) || (base.has(name) && !item.content.length));
    });
    // As in a worktree that a run adds, which it could not remove again with a mount in it.
    if (isDuplicate) return 'duplicate';
    const files = strays.map(([name, item]): [string, Item] => [childOf(path, name), item]);
    return files.length === 0 || scene.isCheckedOut(files) ? 'adopt' : 'capture';
  }

  #wasReplaced(unit: Unit | undefined): boolean {
    const seen = unit && this.#covered.get(unit.id);
    if (!unit || !seen || seen.parent !== identityAt(dirname(unit.path))) return false;
    return seen.goneAt === undefined || performance.now() - seen.goneAt < SAVING_MS;
  }
}

function knownAt(store: HeldStore, path: string): Item | undefined {
  const unit = store.at(path);
  return unit && store.baseOf(unit).get('');
}

/** Where the host's held links lead in the workspace. The host acts on that as on the link. */
export function linkTargets(store: HeldStore, workspace: string): string[] {
  const targets = store.units.flatMap((unit) =>
    [...store.baseOf(unit)]
      .filter(([, { kind }]) => kind === 'link')
      .flatMap(([name, { content }]) => {
        const target = resolve(dirname(childOf(unit.path, name)), content.toString());
        return [target, ...waypoints(target)];
      }),
  );
  const isHoldable = (path: string) => isWithin(dirname(path), workspace) && !/\/(\.git|node_modules)(\/|$)/.test(path);
  return [...new Set(targets.filter(isHoldable))];
}

/** A mount goes along when a run renames a directory above it, and so must the copy's name. */
function followMoves(store: HeldStore, held: Hazard[]): void {
  const places = new Map(held.map(({ path }) => [identityAt(path), path]));
  for (const unit of store.units.filter(({ path, identity }) => identity && identityAt(path) !== identity)) {
    const place = places.get(unit.identity);
    if (place && basename(place) === basename(unit.path) && !store.at(place)) unit.path = place;
  }
}
