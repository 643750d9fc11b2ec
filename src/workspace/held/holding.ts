import { basename, dirname, resolve } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { waypoints } from '../../system/links.ts';
import { childOf } from '../../system/names.ts';
import type { Hazard } from '../git/hazards.ts';
import { identityAt } from '../listing.ts';
import type { Mover } from './move.ts';
import type { HeldStore, Unit } from './store.ts';
import { type Item, isSame, TooLarge, type Tree, unlessTooLarge } from './trees.ts';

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
  readonly #covered = new Map<string, { path: string; parent: string | undefined }>();
  readonly #mover: Mover;

  constructor(mover: Mover) {
    this.#mover = mover;
  }

  /** Whether the user has removed one that was covered. An editor does that as it saves. */
  get hasVanished(): boolean {
    return [...this.#covered.values()].some(
      ({ path, parent }) => !identityAt(path) && parent === identityAt(dirname(path)),
    );
  }

  /** From here on, what appears in their places is new. */
  forgetVanished(): void {
    for (const [id, { path }] of this.#covered) if (!identityAt(path)) this.#covered.delete(id);
  }

  /** Whether a run may have written one, or can write one that ought to be covered. It changes nothing. */
  isExposed(store: HeldStore, scene: Scene, isCoverable: (path: string) => boolean): boolean {
    return (
      this.hasVanished ||
      scene.held.some((one) => {
        if (scene.isCovered(one.path)) return false;
        const verdict =
          unlessTooLarge(() => this.#judge(store, { ...scene, isCheckedOut: () => false }, one)) ?? 'capture';
        return verdict === 'capture' || (verdict === 'adopt' && isCoverable(one.path));
      })
    );
  }

  /** Gives what it took from the host, and what is too large to copy. A failure with one spares none of the others. */
  settle(store: HeldStore, scene: Scene): { captured: string[]; oversized: string[] } {
    followMoves(store, scene.held);
    const [captured, oversized]: [string[], string[]] = [[], []];
    const settleOne = (one: Hazard) => {
      const { path, split } = one;
      try {
        // Read once, and before the verdict: a run that is not paused can change it at any time.
        const host = store.read(path);
        const verdict = this.#judge(store, scene, one, host);
        if (verdict === 'adopt') store.adopt(path, undefined, host);
        if (verdict !== 'capture') return;
        if (split) store.captureSettings(path, split(knownAt(store, path)));
        else store.capture(path, this.#mover);
        captured.push(path);
      } catch (error) {
        if (!(error instanceof TooLarge)) throw error;
        if (!scene.isBusy || scene.isCovered(path) || this.#wasReplaced(store.at(path))) oversized.push(path);
        else store.setAside(path);
      }
    };
    const failures: unknown[] = [];
    for (const one of scene.held) {
      try {
        settleOne(one);
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
    const gone = store.units.filter(({ path, copy }) => !copy && !identityAt(path));
    for (const { path } of gone) store.adopt(path, undefined, new Map());
    if (!scene.isBusy) this.forgetVanished();
    return { captured, oversized };
  }

  noteCovered(units: Unit[], isCovered: (path: string) => boolean): void {
    for (const { id, path } of units) {
      if (isCovered(path)) this.#covered.set(id, { path, parent: identityAt(dirname(path)) });
      else if (identityAt(path)) this.#covered.delete(id);
    }
  }

  #judge(store: HeldStore, scene: Scene, { path, split }: Hazard, host?: Tree): Verdict {
    if (!scene.isBusy || scene.isCovered(path) || this.#wasReplaced(store.at(path))) return 'adopt';
    if (split) return split(knownAt(store, path)).rest ? 'capture' : 'adopt';
    const strays = [...store.strays(path, host)];
    const isNamesake = (unit: Unit) => basename(unit.path) === basename(path) && this.#covered.has(unit.id);
    const namesakes = store.at(path) ? [] : store.units.filter(isNamesake);
    const isDuplicate = namesakes.some((unit) => {
      const base = store.baseOf(unit);
      // The same link leads somewhere else from here.
      return strays.every(
        ([name, item]) =>
          (item.kind !== 'link' && isSame(item, base.get(name))) || (base.has(name) && !item.content.length),
      );
    });
    // As in a worktree that a run adds, which it could not remove again with a mount in it.
    if (isDuplicate) return 'duplicate';
    const files = strays.map(([name, item]): [string, Item] => [childOf(path, name), item]);
    return files.length === 0 || scene.isCheckedOut(files) ? 'adopt' : 'capture';
  }

  #wasReplaced(unit: Unit | undefined): boolean {
    const seen = unit && this.#covered.get(unit.id);
    return seen !== undefined && seen.parent === identityAt(dirname(seen.path)) && seen.path === unit?.path;
  }
}

function knownAt(store: HeldStore, path: string): Item | undefined {
  const unit = store.at(path);
  return unit && store.baseOf(unit).get('');
}

/** Where the host's held links lead in the workspace. The host acts on that as on the link. */
export function linkTargets(held: [path: string, tree: Tree][], workspace: string): string[] {
  const targets = held.flatMap(([path, tree]) =>
    [...tree]
      .filter(([, { kind }]) => kind === 'link')
      .flatMap(([name, { content }]) => {
        const target = resolve(dirname(childOf(path, name)), content.toString());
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
