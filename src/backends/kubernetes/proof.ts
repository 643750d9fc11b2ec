import { setTimeout as sleep } from 'node:timers/promises';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { Cluster } from './cluster.ts';
import type { RunningPod } from './pods.ts';
import { checkPolicies } from './policies.ts';
import { type Prober, Probers } from './prober.ts';
import {
  type Attempt,
  findBreach,
  findFailedControl,
  isConclusive,
  planAttempts,
  type Result,
  type Side,
  silenceFor,
} from './walls.ts';

export interface ProvedPods {
  agent: RunningPod;
  proxy: RunningPod;
  probe?: RunningPod | undefined;
}

type Run = (attempts: Attempt[], waitMs: number) => Promise<Result[]>;

/** The proxy listens only once it has its policy, and a busy node can spoil many rounds. */
const CONTROLS_MS = 60_000;
/** Some enforcers take a few seconds to learn of a new pod. */
const ENFORCER_MS = 5000;
const PAUSE_MS = 40;

/** Throws unless the agent's pod reaches its proxy and nothing else, and, given `probe`, no other pod reaches either. */
export function proveWalls(
  cluster: Cluster,
  pods: ProvedPods,
  signal?: AbortSignal,
  entered = new Probers(cluster),
): Promise<void> {
  return prove(cluster, pods, [], entered, signal);
}

/** The same for pods whose proxy will get no policy: the proof listens in its place. */
export function proveIdleWalls(cluster: Cluster, pods: ProvedPods, signal?: AbortSignal): Promise<void> {
  return prove(cluster, pods, [String(INSIDE.proxyPort)], new Probers(cluster), signal);
}

async function prove(
  cluster: Cluster,
  pods: ProvedPods,
  proxyOptions: string[],
  entered: Probers,
  signal?: AbortSignal,
): Promise<void> {
  try {
    const [agent, proxy, probe] = await Promise.all([
      entered.enter(pods.agent),
      entered.enter(pods.proxy, proxyOptions),
      pods.probe && entered.enter(pods.probe),
      checkPolicies(cluster, pods),
    ]);
    const probers = { agent: agent.prober, proxy: proxy.prober, probe: probe?.prober };
    const run: Run = (attempts, waitMs) => {
      signal?.throwIfAborted();
      return attemptAll(probers, attempts, waitMs);
    };
    await tryWalls(run, planAttempts({ agent, proxy, probe, proxyAddress: pods.proxy.address, node: pods.agent.node }));
  } finally {
    entered.close();
  }
}

async function attemptAll(probers: Record<Side, Prober | undefined>, attempts: Attempt[], waitMs: number) {
  const results = Object.entries(probers).map(async ([side, prober]) => {
    const own = attempts.filter(({ from }) => from === side);
    const answer = own.length > 0 ? await prober?.knock(own, waitMs) : [];
    return own.map((attempt, index): Result => ({ ...attempt, ms: answer?.[index] ?? null }));
  });
  return (await Promise.all(results)).flat();
}

/** The controls go first, so that every listener is there, and again beside the walls, so that it still is. */
export async function tryWalls(run: Run, attempts: Attempt[]): Promise<void> {
  const controls = attempts.filter(({ kind }) => kind === 'control');
  const answered = await repeat(run, controls, silenceFor([]));
  await repeat(run, attempts, silenceFor(answered));
}

/** Until a round is sound in every part. After a breach it takes two in a row, since one could be a lost packet. */
async function repeat(run: Run, attempts: Attempt[], firstWaitMs: number): Promise<Result[]> {
  const start = Date.now();
  for (let waitMs = firstWaitMs, isInDoubt = false; ; ) {
    const results = await run(attempts, waitMs);
    const breach = findBreach(results);
    const fault = breach ?? findFailedControl(results);
    const isSound = !fault && isConclusive(results, waitMs);
    if (isSound && !isInDoubt) return results;
    isInDoubt = !isSound && (isInDoubt || breach !== undefined);
    const waited = Date.now() - start;
    if (!isSound && waited > (breach ? ENFORCER_MS : CONTROLS_MS)) throw fault ?? tooSlow();
    // A control that is silent may only be slow.
    waitMs = Math.max(firstWaitMs, silenceFor(results), Math.min(2000, Math.ceil(waited / 5)));
    await sleep(PAUSE_MS);
  }
}

function tooSlow(): LeaError {
  return new LeaError(
    "The sandbox's walls cannot be proved: its pods answer too slowly for a silence to mean anything.",
    'Try again when the cluster is less busy.',
  );
}
