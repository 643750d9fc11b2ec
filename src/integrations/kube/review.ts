import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { LeaError } from '../../errors.ts';
import { type Kubectl, listOf, parseAnswer, withFlags } from './kubectl.ts';
import { beyondViewing, describePower, PROBES, rulesSchema } from './powers.ts';

const SHOWN = 5;
const UNCHECKED = 'lea hands over no token that it could not check. The API server must accept service account tokens.';

/** Runs kubectl with a kubeconfig alone. That lies in `directory` meanwhile, since argv is public. */
export async function holding<T>(
  kubectl: Kubectl,
  config: string,
  directory: string,
  use: (holder: Kubectl) => Promise<T>,
): Promise<T> {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const scratch = mkdtempSync(join(directory, 'kube-review-'));
  try {
    writeFileSync(join(scratch, 'config'), config, { mode: 0o600 });
    return await use(withFlags(kubectl, `--kubeconfig=${join(scratch, 'config')}`, `--cache-dir=${scratch}`));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/**
 * Asks the cluster what the holder of a token may do, and refuses one who can do more than view. A binding in any of
 * `namespaces` counts. Other authorizers are probed in those of `nearest`, and for the whole cluster.
 */
export async function requireViewOnly(holder: Kubectl, who: string, nearest: string[], namespaces: string[]) {
  const all = [...new Set([...nearest, ...namespaces])];
  const specs = all.map((namespace) => ({ namespace }));
  const rules = await review(holder, 'SelfSubjectRulesReview', specs, rulesSchema);
  const listed = rules.flatMap((each, index) => beyondViewing(each).map((power) => ({ power, namespace: all[index] })));

  const places = rules.some(({ incomplete }) => incomplete) ? [...new Set([...nearest, ''])] : [];
  const probes = places.flatMap((namespace) => PROBES.map((power) => ({ ...power, namespace })));
  const questions = probes.map((resourceAttributes) => ({ resourceAttributes }));
  const answers = await review(holder, 'SelfSubjectAccessReview', questions, z.object({ allowed: z.boolean() }));
  const probed = probes
    .filter((_, index) => answers[index]?.allowed)
    .map((probe) => ({ power: describePower(probe), namespace: probe.namespace }));

  const found = [...listed, ...probed];
  const powers = [...new Set(found.map(({ power }) => power))];
  if (powers.length === 0) return;
  const shown = powers
    .slice(0, SHOWN)
    .map((power) => `${power} in ${found.find((each) => each.power === power)?.namespace || 'every namespace'}`);
  throw new LeaError(
    `${who} can do more than view, so no sandbox gets its token: ${shown.join(', ')}${powers.length > SHOWN ? ' and more' : ''}.`,
    'Take away the binding that allows that, or give --service-account with one that can only view.',
  );
}

async function review<T>(holder: Kubectl, kind: string, specs: object[], schema: z.ZodType<T>): Promise<T[]> {
  if (specs.length === 0) return [];
  const reviews = specs.map((spec) => ({ apiVersion: 'authorization.k8s.io/v1', kind, spec }));
  const args = ['create', '--filename=-', '--validate=false', '--output=jsonpath={.status}{"\\n"}'];
  const lines = (await holder(args, UNCHECKED, listOf(reviews))).trim().split('\n');
  return specs.map((_, index) => parseAnswer(lines[index] ?? '', schema));
}
