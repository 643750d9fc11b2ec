import type { Backend, GuestProcess, SandboxPlan } from '../backends/backend.ts';
import { LeaError } from '../errors.ts';
import { BUSY_NODE_MS } from '../protocol/pods.ts';
import type { ProxyPolicy } from '../protocol/policy.ts';
import { within } from '../system/waiting.ts';
import type { Guard } from './guard.ts';
import { Guest } from './guest.ts';

export const START_DEADLINE_MS = 30_000;

/** What a guest's walls are built from. */
export interface Blueprint {
  backend: Backend;
  plan: SandboxPlan;
  policy: ProxyPolicy;
  /** Undefined where there is no checkout to cover. */
  guard: Guard | undefined;
}

/** The guests of one start of a sandbox. Where the host's programs are shown, each PATH needs walls of its own. */
export class Guests {
  /** By the backend's key. */
  readonly #all = new Map<string, Guest>();
  readonly #onGone: (guest: Guest, isLast: boolean) => Promise<void>;

  /** `onGone` is not told of one that was ended here. */
  constructor(onGone: (guest: Guest, isLast: boolean) => Promise<void>) {
    this.#onGone = onGone;
  }

  get all(): Guest[] {
    return [...this.#all.values()];
  }

  adopt(key: string, guest: Guest): void {
    this.#all.set(key, guest);
    void guest.closed.then(async () => {
      if (this.#all.get(key) !== guest) return;
      this.#all.delete(key);
      await this.#onGone(guest, this.#all.size === 0);
    });
  }

  /** The guest with this key. A new one takes the place of those that are not in use. */
  async ensure(key: string, blueprint: Blueprint, isInUse: (guest: Guest) => boolean): Promise<Guest> {
    const known = this.#all.get(key);
    if (known?.isOpen) return known;
    const addGuest = blueprint.backend.addGuest?.bind(blueprint.backend);
    if (!addGuest) throw new LeaError('The sandbox ended as the run started.', 'Try again.');
    const guest = new Guest((await buildWalls(blueprint, async (plan) => ({ guest: await addGuest(plan) }))).guest);
    await awaitGuest(guest).catch(async (error) => {
      await guest.end();
      throw error;
    });
    const unused = [...this.#all].filter(([, one]) => !isInUse(one));
    this.adopt(key, guest);
    for (const [other, one] of unused) {
      if (other !== key) this.#all.delete(other);
      await one.end();
    }
    return guest;
  }

  hangUp(): void {
    const { all } = this;
    this.#all.clear();
    for (const guest of all) guest.hangUp();
  }
}

/** The sandbox's own authority is new at each start, so it is no part of the plans that are compared. */
export function buildWalls<T extends { guest: GuestProcess }>(
  { backend, plan, policy, guard }: Blueprint,
  start: (plan: SandboxPlan) => Promise<T>,
): Promise<T> {
  const trusting = (covered: SandboxPlan) =>
    start({ ...covered, authorities: [...covered.authorities, policy.authority] });
  return guard?.startGuest(backend, plan, trusting) ?? trusting(plan);
}

/** A node that starts many pods at once is slow for each. */
export function startDeadlineOf({ remote }: Pick<Backend, 'remote'>): number {
  return remote ? BUSY_NODE_MS : START_DEADLINE_MS;
}

export async function awaitGuest(guest: Guest, deadlineMs = START_DEADLINE_MS): Promise<void> {
  if (await within(deadlineMs, guest.ready)) return;
  const said = (await guest.process.output()).trim();
  throw new LeaError(
    `The sandbox did not start.${said && `\n${said}`}`,
    'Run lea stop and try again. If it persists: lea doctor',
  );
}
