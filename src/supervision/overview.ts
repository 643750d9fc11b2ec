import { sandboxFiles } from '../sandbox/identity.ts';
import { type SandboxSummary, summariseSandboxes, tidyAll } from '../sandbox/inventory.ts';
import type { Caller } from '../sandbox/target.ts';
import { withReporter } from '../system/reporter.ts';
import { type Approval, waitingApprovals } from './approvals/waiting.ts';
import { type StopStatus, stopStatus } from './estop/estop.ts';
import { currentRisks } from './risks/check.ts';
import { type RiskReport, recentRisks } from './risks/store.ts';

const TIDY_MS = 30_000;
const MOST_RISKS = 100;
/** A walk of a workspace is repeated after this long, or after twenty times as long as it took. */
const WALK = { leastMs: 2_000, restFactor: 20 };

export interface RunRisks extends Pick<RiskReport, 'run' | 'program' | 'started' | 'risks'> {
  sandbox: string;
  /** The run is still going. */
  live: boolean;
}

export interface Overview {
  sandboxes: SandboxSummary[];
  approvals: Approval[];
  stops: StopStatus;
  /** The newest run first. */
  risks: RunRisks[];
}

/** How every sandbox stands, for a view that asks several times a second. What is slow to learn is learnt less often. */
export class Overseer {
  readonly #caller: Caller;
  #silent: string[] = [];
  #tidyAt = 0;
  #walks = new Map<string, { risks: RiskReport['risks']; againAt: number }>();

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  look(): Overview {
    const { paths } = this.#caller;
    this.#askBackends();
    const sandboxes = summariseSandboxes(paths, this.#silent);
    const running = sandboxes.flatMap(({ runs }) => runs.map(({ id }) => id));
    this.#walks = new Map([...this.#walks].filter(([run]) => running.includes(run)));
    const risks = sandboxes
      .flatMap((sandbox) => this.#risksOf(sandbox))
      .sort((a, b) => b.started.localeCompare(a.started));
    return { sandboxes, approvals: waitingApprovals(paths), stops: stopStatus(paths), risks };
  }

  #askBackends(): void {
    if (performance.now() < this.#tidyAt) return;
    this.#tidyAt = Number.POSITIVE_INFINITY;
    const quiet = withReporter(this.#caller, { note() {}, warn() {} });
    void tidyAll(quiet)
      .catch(() => this.#silent)
      .then((silent) => {
        this.#silent = silent;
        this.#tidyAt = performance.now() + TIDY_MS;
      });
  }

  #risksOf({ id: sandbox, runs }: SandboxSummary): RunRisks[] {
    const ended = recentRisks(sandboxFiles(this.#caller.paths, sandbox))
      .filter(({ run }) => !runs.some(({ id }) => id === run))
      .map(({ run, program, started, risks }) => ({ run, program, started, risks, live: false }));
    const live = runs.map(({ id, program, started }) => ({
      run: id,
      program,
      started,
      risks: this.#walk(sandbox, id),
      live: true,
    }));
    return [...live, ...ended].flatMap((one) =>
      one.risks.length > 0 ? { ...one, sandbox, risks: one.risks.slice(0, MOST_RISKS) } : [],
    );
  }

  #walk(sandbox: string, run: string): RiskReport['risks'] {
    const earlier = this.#walks.get(run);
    const start = performance.now();
    if (earlier && start < earlier.againAt) return earlier.risks;
    const risks = currentRisks(sandboxFiles(this.#caller.paths, sandbox), run);
    const rest = Math.max(WALK.leastMs, WALK.restFactor * (performance.now() - start));
    this.#walks.set(run, { risks, againAt: performance.now() + rest });
    return risks;
  }
}
