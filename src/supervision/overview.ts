import { causeAndFix } from '../errors.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';
import { type SandboxSummary, summariseSandbox, tidyAll } from '../sandbox/inventory.ts';
import { allSandboxFiles, knownSandboxes, type SandboxRecord } from '../sandbox/record.ts';
import { collectAll } from '../sandbox/remote.ts';
import type { Caller } from '../sandbox/target.ts';
import { withReporter } from '../system/reporter.ts';
import { type Approval, waitingApprovals } from './approvals/waiting.ts';
import { type StopStatus, stopStatus } from './estop/estop.ts';
import { type StandingRisks, standingRisks } from './risks/standing.ts';

const ROUND_MS = 30_000;
/** A walk of a workspace is repeated after this long, or after twenty times as long as it took. No look begins one late. */
const WALK = { leastMs: 2_000, restFactor: 20, latestMs: 200 };
const TOO_LARGE = 'Its workspace is too large to check in full until the run has ended.';

export interface RunRisks extends StandingRisks {
  sandbox: string;
  /** The run is still going. */
  live: boolean;
}

export interface SeenSandbox extends SandboxSummary {
  /** Why what is said of it may be wrong or old. */
  problem?: string;
}

export interface Overview {
  sandboxes: SeenSandbox[];
  approvals: Approval[];
  stops: StopStatus;
  /** Those that are on disk, of removed sandboxes too. The newest run first. */
  risks: RunRisks[];
  /** The sandboxes that may have more risky changes than those. */
  unchecked: { sandbox: string; reason: string }[];
}

interface Walk {
  runs: StandingRisks[];
  gap: string | undefined;
  againAt: number;
}

const NOT_YET: Walk = { runs: [], gap: 'It has yet to be checked.', againAt: 0 };

/** How every sandbox stands, for a view that asks several times a second. What is slow to learn is learnt less often. */
export class Overseer {
  readonly #caller: Caller;
  #silent: string[] = [];
  #unreached = new Map<string, string>();
  #roundAt = 0;
  #walks = new Map<string, Walk>();
  #last: { overview: Overview; at: number } | undefined;

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  /** A look that is at most `ageMs` old will do, so that many views can share one. */
  look(ageMs = 0): Overview {
    if (this.#last && performance.now() - this.#last.at < ageMs) return this.#last.overview;
    const { paths } = this.#caller;
    void this.#askBackends();
    const sandboxes = knownSandboxes(paths).map(({ files, record }) => this.#summarise(files, record));
    const running = new Set(sandboxes.flatMap(({ runs }) => runs.map(({ id }) => id)));
    const latest = performance.now() + WALK.latestMs;
    this.#walks = new Map(allSandboxFiles(paths).map((files) => [files.id, this.#walk(files, latest)]));
    const risks = [...this.#walks]
      .flatMap(([sandbox, { runs }]) => runs.map((one) => ({ ...one, sandbox, live: running.has(one.run) })))
      .filter(({ risks, omitted }) => risks.length + omitted > 0)
      .sort((a, b) => b.started.localeCompare(a.started));
    const unchecked = [...this.#walks].flatMap(([sandbox, { gap }]) => (gap ? { sandbox, reason: gap } : []));
    const overview = { sandboxes, approvals: waitingApprovals(paths), stops: stopStatus(paths), risks, unchecked };
    this.#last = { overview, at: performance.now() };
    return overview;
  }

  async #askBackends(): Promise<void> {
    if (performance.now() < this.#roundAt) return;
    this.#roundAt = Number.POSITIVE_INFINITY;
    const quiet = withReporter(this.#caller, { note() {}, warn() {} });
    await Promise.allSettled([
      tidyAll(quiet).then((silent) => {
        this.#silent = silent;
      }),
      collectAll(quiet).then((unreached) => {
        this.#unreached = unreached;
      }),
    ]);
    this.#roundAt = performance.now() + ROUND_MS;
  }

  #summarise(files: SandboxFiles, record: SandboxRecord): SeenSandbox {
    try {
      const summary = summariseSandbox(files, record, this.#silent);
      const cause = summary.state === 'stopped' ? undefined : this.#unreached.get(files.id);
      return cause ? { ...summary, state: 'unknown', problem: `Not reached, so this may be old: ${cause}` } : summary;
    } catch (error) {
      const { workspace, task = null } = record.place;
      const problem = causeAndFix(error);
      return { id: files.id, workspace, task, backend: record.backend.name, state: 'unknown', runs: [], problem };
    }
  }

  #walk(files: SandboxFiles, latest: number): Walk {
    const earlier = this.#walks.get(files.id) ?? NOT_YET;
    const start = performance.now();
    if (start < earlier.againAt || start > latest) return earlier;
    const againAt = () => performance.now() + Math.max(WALK.leastMs, WALK.restFactor * (performance.now() - start));
    try {
      const runs = standingRisks(files);
      return { runs, gap: runs.every(({ isComplete }) => isComplete) ? undefined : TOO_LARGE, againAt: againAt() };
    } catch (error) {
      return { runs: earlier.runs, gap: causeAndFix(error), againAt: againAt() };
    }
  }
}
