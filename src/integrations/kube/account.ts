import * as z from 'zod';
import { LeaError } from '../../errors.ts';
import { type Kubectl, listOf, parseAnswer } from './kubectl.ts';

export interface Account {
  namespace: string;
  name: string;
}

export interface Manifest {
  kind: string;
  metadata: { name: string; namespace?: string | undefined };
}

const LABEL = 'app.kubernetes.io/managed-by';
const RBAC = 'rbac.authorization.k8s.io';
const NAMESPACE = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;
const LIFETIME = '8h';
const OWN_ACCOUNT = 'If you may not do that, give --namespace, or --service-account with one that can only view.';
const ACCESS = `Check that kubectl reaches the cluster. ${OWN_ACCOUNT}`;

const foundSchema = z.object({
  items: z.array(
    z.object({ kind: z.string(), metadata: z.object({ labels: z.record(z.string(), z.string()).optional() }) }),
  ),
});
const tokenSchema = z.object({ status: z.object({ token: z.string().min(1), expirationTimestamp: z.iso.datetime() }) });

export function checkNamespace(text: string): void {
  if (NAMESPACE.test(text)) return;
  throw new LeaError(`"${text}" is not the name of a namespace.`, 'List them with: kubectl get namespaces', 'usage');
}

/** Reads `NAME` or `NAMESPACE/NAME`. */
export function parseAccount(text: string, usualNamespace: string): Account {
  const [, namespace = usualNamespace, name = ''] = /^(?:(.*)\/)?(.*)$/.exec(text) ?? [];
  if (NAMESPACE.test(namespace) && NAME.test(name)) return { namespace, name };
  throw new LeaError(`"${text}" is not the name of a service account.`, 'Give NAME or NAMESPACE/NAME.', 'usage');
}

/** lea's own account for one namespace or for the whole cluster, and the objects that make it. */
export function viewer(only: string | undefined): { account: Account; manifests: Manifest[] } {
  // Whoever can start a pod in a namespace can use its accounts, so the one that sees everything lives apart.
  const account = only
    ? { namespace: only, name: 'lea-viewer' }
    : { namespace: 'lea-system', name: 'lea-cluster-viewer' };
  const labels = { [LABEL]: 'lea' };
  const home = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: account.namespace, labels } };
  const serviceAccount = {
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { ...account, labels },
    automountServiceAccountToken: false,
  };
  const binding = {
    apiVersion: `${RBAC}/v1`,
    kind: only ? 'RoleBinding' : 'ClusterRoleBinding',
    metadata: { name: account.name, namespace: only, labels },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'view' },
    subjects: [{ kind: 'ServiceAccount', ...account }],
  };
  return { account, manifests: [...(only ? [] : [home]), serviceAccount, binding] };
}

export function describeManifest({ kind, metadata: { namespace, name } }: Manifest): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}${kind.endsWith('Binding') ? ', to the role view' : ''}`;
}

/** Those that the cluster lacks. lea changes no object, and builds on none that it did not make. */
export async function missingOf(kubectl: Kubectl, manifests: Manifest[]): Promise<Manifest[]> {
  const answer = await kubectl(
    ['get', '--filename=-', '--ignore-not-found', '--output=json'],
    ACCESS,
    listOf(manifests),
  );
  const found = answer.trim() ? parseAnswer(answer, foundSchema).items : [];
  return manifests.filter((manifest) => {
    const existing = found.find(({ kind }) => kind === manifest.kind);
    if (!existing || existing.metadata.labels?.[LABEL] === 'lea') return !existing;
    const fix = 'Give --service-account with one that can only view.';
    throw new LeaError(`The cluster has a ${manifest.kind} ${manifest.metadata.name} that lea did not make.`, fix);
  });
}

export async function create(kubectl: Kubectl, manifest: Manifest): Promise<void> {
  await kubectl(['create', '--filename=-', '--validate=false'], OWN_ACCOUNT, manifest);
}

/** The cluster may grant less time than was asked for. */
export async function requestToken(kubectl: Kubectl, { namespace, name }: Account) {
  const args = ['create', 'token', name, `--namespace=${namespace}`, `--duration=${LIFETIME}`, '--output=json'];
  const fix = `Check that ${namespace}/${name} exists, and that you may create its serviceaccounts/token.`;
  const { status } = parseAnswer(await kubectl(args, fix), tokenSchema);
  return { token: status.token, expires: Date.parse(status.expirationTimestamp) };
}
