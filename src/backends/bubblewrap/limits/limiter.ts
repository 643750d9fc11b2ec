import { execFile } from 'node:child_process';
import { availableParallelism, totalmem } from 'node:os';
import { promisify } from 'node:util';
import { LeaError, messageOf } from '../../../errors.ts';
import type { Limits } from '../../backend.ts';
import { type Amounts, amountsOf, type LimitName } from './amounts.ts';
import type { Cgroups } from './cgroups.ts';
import { findMeans, type Means, readOrEmpty, unheld } from './means.ts';
import { joinScope } from './scope.ts';

export const HOW_TO_LIMIT =
  'Log in so that systemd runs a manager for you, with cgroup v2 and dbus-user-session (see docs/reference/backends.md#resource-limits), or use --backend docker';

/** Refuses, by name, a limit that the user set and that nothing here can hold. */
export function checkLimits({ required }: Limits): void {
  if (required.length > 0) refuse(unheld(required, findMeans()));
}

/** Puts one guest under its sandbox's limits. A default that cannot hold is left out in silence. */
export class Limiter {
  readonly #required: LimitName[];
  readonly #amounts: Amounts;
  readonly #name: string;
  readonly #cgroups: Cgroups;
  readonly #means: Means[];
  readonly #held = new Set<LimitName>();
  readonly #faults: string[] = [];

  constructor(limits: Limits, name: string, cgroups: Cgroups, means: Means[]) {
    this.#required = limits.required;
    this.#amounts = amountsOf(limits, { cores: availableParallelism(), bytes: totalmem() });
    this.#name = name;
    this.#cgroups = cgroups;
    this.#means = means;
  }

  /** For bubblewrap itself, before it has a child. */
  async enclose(pid: number): Promise<void> {
    for (const means of this.#means) {
      if (means.kind === 'systemd') await this.#attempt(() => joinScope(pid, this.#name, means, this.#amounts));
      // A process has one cgroup of version 2, so it must not be taken out of its scope.
      if (means.kind === 'cgroup' && (means.version === 1 || this.#held.size === 0))
        await this.#attempt(() => this.#cgroups.join(pid, means, this.#amounts));
    }
  }

  /** For the init, before it starts the guest. Set outside the user namespace, it would count all the user's processes. */
  async finish(init: number): Promise<void> {
    const means = this.#means.find((one) => one.kind === 'rlimit');
    if (means && !this.#held.has('pids')) {
      const present = Number(/^Max processes +(\d+)/m.exec(readOrEmpty(`/proc/${init}/limits`))?.[1] ?? Infinity);
      const args = [`--pid=${init}`, `--nproc=${Math.min(present, this.#amounts.pids)}`];
      await this.#attempt(() =>
        promisify(execFile)(means.prlimit, args, { env: {}, cwd: '/' }).then(() => means.holds),
      );
    }
    refuse(
      this.#required.filter((name) => !this.#held.has(name)),
      this.#faults,
    );
  }

  async #attempt(step: () => Promise<LimitName[]>): Promise<void> {
    try {
      for (const name of await step()) this.#held.add(name);
    } catch (error) {
      this.#faults.push(messageOf(error).trim());
    }
  }
}

export function settingNames(names: LimitName[]): string {
  return names.map((name) => `limits.${name}`).join(', ');
}

function refuse(names: LimitName[], faults: string[] = []): void {
  if (names.length === 0) return;
  throw new LeaError(
    [
      `The bubblewrap backend cannot give ${settingNames(names)}: this host gives you no cgroup that holds it.`,
      ...faults,
    ].join('\n'),
    `${HOW_TO_LIMIT}, or remove the setting.`,
  );
}
