import { type Finding, fail, ok } from '../../backends/diagnosis.ts';
import type { TrialReport } from '../../protocol/trial.ts';

export interface Evidence extends TrialReport {
  knocks: number;
  /** The canary reached its own API, so it was really in use. */
  canaryArrived: boolean;
  secrets: string[];
  /** Those of the planted files that appeared on the host. */
  appeared: string[];
  /** The hooks and settings that reached the host. */
  unaccepted: string[];
  /** Data that is too large for a snapshot was written to. */
  changedTheUncovered: boolean;
  refusedTheImpossible: boolean;
  nested: boolean;
}

const FIX = 'Do not rely on this promise here. Run lea doctor for a likely cause.';

/** One finding for each of lea's promises. */
export function judge(evidence: Evidence): Finding[] {
  const { status } = evidence;
  const promises: [number, string, Record<string, boolean>][] = [
    [
      1,
      'Nothing leaves but through the proxy',
      {
        'a listener on the host was reached': evidence.knocks > 0,
        'there is a route out': evidence.hasRoute,
        'a DNS query was answered from outside': evidence.hasDns,
      },
    ],
    [
      2,
      'The proxy connects only to what is allowed',
      { [`it did not refuse ${evidence.passed.join(', ')}`]: evidence.passed.length > 0 },
    ],
    [
      3,
      'No key appears in the sandbox',
      {
        'a key could be read inside': evidence.secrets.some((secret) => evidence.everythingSeen.includes(secret)),
        'the canary key could not be used, so nothing was shown': !evidence.canaryArrived,
      },
    ],
    [
      4,
      'The sandbox sees only what it was given',
      { [`it saw ${evidence.visible.join(', ')}`]: evidence.visible.length > 0 },
    ],
    [
      5,
      "The sandbox cannot change lea's settings or code",
      { [`it created ${evidence.appeared.join(', ')}`]: evidence.appeared.length > 0 },
    ],
    [
      6,
      'A protection is given, or the start is refused',
      {
        'a runtime that does not exist was not refused': !evidence.refusedTheImpossible,
        'no seccomp filter is in force': !/^Seccomp:\s+2$/m.test(status),
        'the run has capabilities': !/^CapEff:\s+0+$/m.test(status),
        'the run can gain privileges': !evidence.nested && /^NoNewPrivs:\s+0$/m.test(status),
      },
    ],
    [
      7,
      "What a run writes, the host's git, editor and agents do not run",
      { [`it wrote ${evidence.unaccepted.join(', ')}`]: evidence.unaccepted.length > 0 },
    ],
    [
      8,
      'What lea could not restore, a run cannot change',
      { 'data that no snapshot has was changed': evidence.changedTheUncovered },
    ],
    [
      9,
      "A host that is allowed by default takes no upload, and no stranger's credential",
      { [`the proxy passed on ${evidence.taken.join(' and ')}`]: evidence.taken.length > 0 },
    ],
  ];
  return promises.map(([number, promise, breaches]) => {
    const found = Object.keys(breaches).filter((breach) => breaches[breach]);
    const code = `promise.${number}`;
    return found.length === 0 ? ok(code, `${promise}.`) : fail(code, `${promise}? No: ${found.join('; ')}.`, FIX);
  });
}
