import * as z from 'zod';

// What counts as more than viewing. No I/O.

const words = z
  .array(z.string())
  .nullish()
  .transform((list) => list ?? []);

export const rulesSchema = z.object({
  resourceRules: z.array(z.object({ verbs: words, apiGroups: words, resources: words })).nullish(),
  nonResourceRules: z.array(z.object({ verbs: words, nonResourceURLs: words })).nullish(),
  /** An authorizer other than RBAC may allow more. */
  incomplete: z.boolean(),
});

export interface Power {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
}

const READS = ['get', 'list', 'watch'];
const WRITES = ['create', 'update', 'patch', 'delete'];
/** A GET that is upgraded to a WebSocket is enough to use these. */
const WAYS_IN = ['exec', 'attach', 'portforward', 'proxy'];
/** Every user may ask who they are and what they may do. */
const SELF_REVIEW = /^(authorization|authentication)\.k8s\.io selfsubject(access|rules)?reviews$/;

/** What to ask about one by one, where the cluster cannot list all that it allows. */
export const PROBES: Power[] = [
  ...READS.map((verb) => ({ verb, group: '', resource: 'secrets' })),
  ...WAYS_IN.flatMap((subresource) =>
    ['get', 'create'].map((verb) => ({ verb, group: '', resource: 'pods', subresource })),
  ),
  ...WRITES.flatMap((verb) => [
    { verb, group: '', resource: 'pods' },
    { verb, group: '', resource: 'configmaps' },
    { verb, group: 'apps', resource: 'deployments' },
  ]),
  { verb: 'get', group: '', resource: 'nodes', subresource: 'proxy' },
  { verb: 'create', group: '', resource: 'serviceaccounts', subresource: 'token' },
  { verb: 'create', group: 'rbac.authorization.k8s.io', resource: 'rolebindings' },
  { verb: 'impersonate', group: '', resource: 'users' },
];

export function describePower({ verb, resource, subresource }: Power): string {
  return `${verb} ${resource}${subresource ? `/${subresource}` : ''}`;
}

/** Each thing that the rules allow beyond viewing, in words. */
export function beyondViewing({ resourceRules, nonResourceRules }: z.infer<typeof rulesSchema>): string[] {
  const powers = (resourceRules ?? []).flatMap(({ verbs, apiGroups, resources }) =>
    verbs.flatMap((verb) => apiGroups.flatMap((group) => resources.map((resource) => ({ verb, group, resource })))),
  );
  const paths = (nonResourceRules ?? []).flatMap(({ verbs, nonResourceURLs }) =>
    verbs.filter((verb) => verb !== 'get').flatMap((verb) => nonResourceURLs.map((url) => `${verb} ${url}`)),
  );
  return [...powers.filter((power) => !isViewing(power)).map(describePower), ...paths];
}

function isViewing({ verb, group, resource }: Power): boolean {
  if (SELF_REVIEW.test(`${group} ${resource}`)) return true;
  if (!READS.includes(verb) || WAYS_IN.includes(resource.split('/')[1] ?? '')) return false;
  return !(['', '*'].includes(group) && ['secrets', '*'].includes(resource));
}
