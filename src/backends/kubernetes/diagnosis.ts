import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { V1Role } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { LeaError, messageOf } from '../../errors.ts';
import { installed } from '../../system/installation.ts';
import { allDone } from '../../system/waiting.ts';
import type { Host, SandboxPlan } from '../backend.ts';
import { requireRegistry } from '../builder.ts';
import { type Diagnosis, type Finding, failure, ok, warn } from '../diagnosis.ts';
import { formatAddress, parseAddress } from './address.ts';
import { Cluster } from './cluster.ts';
import { imagesFor } from './images.ts';
import {
  agentPod,
  type Identity,
  labelsOf,
  networkPolicies,
  probePod,
  proxyPod,
  sealSecret,
  volumeClaim,
} from './objects.ts';
import { type PodPlan, podPlanOf } from './plan.ts';
import { Pods } from './pods.ts';
import { checkPolicies } from './policies.ts';
import { proveIdleWalls } from './proof.ts';
import { enrol, ownerOf } from './record.ts';

const TRIAL_DEADLINE_SECONDS = 300;
const ROLE = 'examples/kubernetes/role.yaml';
const TRIAL = 'cluster.enforcement';
const START_SECONDS = 60;
const INTERRUPTIONS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const NOT_REACHED = notTried('a check above failed.', 'Mend that, then run lea doctor again.');

/** Throws if the cluster does not answer. */
export async function diagnoseCluster(endpoint: string, host: Host): Promise<Diagnosis> {
  const cluster = new Cluster(parseAddress(endpoint), host);
  const version = await cluster.version();
  return {
    checkUsable: async () => {},
    versions: () => [ok('cluster.version', `The cluster answers, and runs Kubernetes ${version}.`)],
    cluster: (plan) => examine(cluster, plan, host),
  };
}

async function examine(cluster: Cluster, plan: SandboxPlan, host: Host): Promise<Finding[]> {
  const findings: Finding[] = [];
  const passes = async (code: string, check: () => string | Promise<string>) => {
    const finding = await Promise.resolve()
      .then(check)
      .then(
        (cause) => ok(code, cause),
        (error) => failure(code, error),
      );
    findings.push(finding);
    return finding.status === 'ok';
  };

  const hasRights = await passes('cluster.rights', () => checkRights(cluster));
  const hasRegistry = await passes('cluster.registry', () => `Images are kept in ${requireRegistry(plan)}.`);
  // Admission pulls nothing, so any name will do.
  const images = hasRegistry ? imagesFor(plan, host.paths) : { agent: 'lea-agent', proxy: 'lea-proxy' };
  const pods = { ...podPlanOf(plan, images, []), deadlineSeconds: TRIAL_DEADLINE_SECONDS };
  if (!hasRights) return [...findings, NOT_REACHED];
  // With the usual owner, so that `lea prune` finds what a killed doctor has left.
  await enrol(host.paths, formatAddress(cluster.address));
  const id = { owner: ownerOf(host.paths), sandbox: `doctor-${randomBytes(4).toString('hex')}` };
  await passes('cluster.admission', () => checkAdmission(cluster, id, pods));
  await passes('cluster.policies', async () => {
    await checkPolicies(cluster, {
      agent: { labels: labelsOf(id, 'agent') },
      proxy: { labels: labelsOf(id, 'proxy') },
    });
    return "No other NetworkPolicy opens a sandbox's pods.";
  });
  const trial = findings.every(({ status }) => status === 'ok')
    ? await tryEnforcement(cluster, new Pods(cluster, id.owner, id.sandbox, host.report), pods)
    : NOT_REACHED;
  return [...findings, trial];
}

async function checkRights(cluster: Cluster): Promise<string> {
  const { rules = [] }: V1Role = parse(readFileSync(installed(ROLE), 'utf8'));
  const lacks = rules.flatMap(({ resources = [], verbs }) =>
    resources.map(async (resource) => {
      const allowed = await Promise.all(verbs.map((verb) => cluster.mayI(verb, resource)));
      const lacking = verbs.filter((_, index) => !allowed[index]);
      return lacking.length === 0 ? [] : `${resource} (${lacking.join(', ')})`;
    }),
  );
  const lacking = (await Promise.all(lacks)).flat();
  const { namespace } = cluster.address;
  if (lacking.length === 0) return `You have every right that lea needs in the namespace ${namespace}.`;
  throw new LeaError(
    `In the namespace ${namespace}, you lack rights to ${lacking.join(', ')}.`,
    `Ask the cluster's administrator to bind you to the Role in ${installed(ROLE)}.`,
  );
}

async function checkAdmission(cluster: Cluster, id: Identity, plan: PodPlan): Promise<string> {
  const objects = [
    ...[agentPod, proxyPod, probePod].map((make) => make(id, plan)),
    volumeClaim(id, 'agent', plan),
    volumeClaim(id, 'proxy', plan),
    sealSecret(id, randomBytes(32)),
    ...networkPolicies(id),
  ];
  await allDone(objects.map((object) => cluster.create(object, { dryRun: true })));
  return "The namespace admits each of a sandbox's objects.";
}

/** An interruption waits for the throwaway objects to go. */
async function tryEnforcement(cluster: Cluster, pods: Pods, plan: PodPlan): Promise<Finding> {
  const ending = new AbortController();
  const end = (why: string) => ending.abort(new Unfinished(why));
  const interrupt = () => end('it was interrupted.');
  const timer = setTimeout(end, START_SECONDS * 1000, `the trial's pods did not start in ${START_SECONDS} seconds.`);
  for (const name of INTERRUPTIONS) process.once(name, interrupt);
  try {
    const started = await pods.start(plan, randomBytes(32), ending.signal);
    clearTimeout(timer);
    await proveIdleWalls(cluster, started, ending.signal);
    return ok(
      TRIAL,
      "NetworkPolicy is enforced: a throwaway agent's pod reached only its proxy, and no other pod did.",
    );
  } catch (error) {
    if (error instanceof Unfinished) return notTried(error.message, 'Run lea doctor again.');
    const lacksImage = error instanceof LeaError && / cannot pull /.test(error.message);
    return lacksImage ? notTried(`the images are not there. ${messageOf(error)}`, error.fix) : failure(TRIAL, error);
  } finally {
    clearTimeout(timer);
    await pods.discard().finally(() => {
      for (const name of INTERRUPTIONS) process.off(name, interrupt);
    });
  }
}

class Unfinished extends Error {}

function notTried(why: string, fix: string): Finding {
  return warn(TRIAL, `Whether NetworkPolicy is enforced was not tried: ${why}`, fix);
}
