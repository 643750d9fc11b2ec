import type { Paths } from '../../config/paths.ts';
import { entriesAfter } from '../../protocol/journal-reader.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import { type Chain, hostChains, proxyChains } from './chains.ts';
import { matcher } from './filter.ts';
import { hostLog } from './record.ts';
import { type Fault, type Spot, verifyChain } from './verify-chain.ts';

export interface Verification {
  intact: boolean;
  lines: number;
  unchained: number;
  torn: Spot[];
  /** The first of each chain that has any. */
  faults: Fault[];
}

export function verifyAudit(paths: Paths): Verification {
  const launched = launchedSandboxes(paths);
  const ids = new Set([...launched, ...allSandboxFiles(paths).map(({ id }) => id)]);
  const reports = [
    ...hostChains(paths).map((chain) => verifyLive(chain, false)),
    ...[...ids].flatMap((id) => proxyChains(paths, id).map((chain) => verifyLive(chain, launched.has(id)))),
  ];
  const faults = reports.flatMap(({ fault }) => fault ?? []);
  return {
    intact: faults.length === 0,
    lines: reports.reduce((sum, { lines }) => sum + lines, 0),
    unchained: reports.reduce((sum, { unchained }) => sum + unchained, 0),
    torn: reports.flatMap(({ torn }) => torn),
    faults,
  };
}

/** A writer may rotate a file away during the reading. Real damage is still there the second time. */
function verifyLive(chain: Chain, isExpected: boolean) {
  const report = verifyChain(chain, isExpected);
  return report.fault ? verifyChain(chain, isExpected) : report;
}

/** Those whose proxies have begun chains that no purge has taken since. */
function launchedSandboxes(paths: Paths): Set<string> {
  const [launch, purge] = [matcher({ type: 'launch', result: 'started' }), matcher({ result: 'purged' })];
  const ids = new Set<string>();
  for (const { text } of entriesAfter(hostLog(paths).directory, 'host', {})) {
    const [launched, purged] = [launch(text), purge(text)];
    if (launched) ids.add(launched.sandbox);
    if (purged) ids.delete(purged.sandbox);
  }
  return ids;
}
