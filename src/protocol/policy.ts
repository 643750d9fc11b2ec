import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { SHAPES } from '../policy/api/shapes.ts';
import { isLoopback } from '../policy/egress.ts';
import { targetOfUrl } from '../policy/hosts.ts';
import { isUsable } from '../policy/requests/routes.ts';
import { accountSchema } from '../policy/requests/vendors.ts';
import { type EgressPolicy, inForce } from '../policy/rules.ts';
import { ifPresent, type Owner, parseStored, readReplaceable, writeStored } from '../system/files.ts';
import { seal, unseal } from './cipher.ts';
import type { SharedFiles } from './layout.ts';

const rules = z.array(
  z.object({
    host: z.string(),
    port: z.number().optional(),
    source: z.string(),
    expires: z.number().optional(),
    preset: z.literal(true).optional(),
    write: z.literal(true).optional(),
    method: z.string().optional(),
    path: z.string().optional(),
  }),
);

const egressSchema = z.object({
  allow: rules,
  deny: rules,
  internal: rules,
  gitSsh: rules,
  hostPorts: rules,
  rules: rules.default([]),
  allowRanges: z.array(z.string()),
  modelOnly: z.boolean(),
  asks: z.boolean().default(false),
  unmetered: z.array(z.string()),
  ownAddresses: z.array(z.string()),
}) satisfies z.ZodType<EgressPolicy>;

const routeSchema = z.object({
  baseUrl: z.string(),
  header: z.string(),
  /** None for a service. */
  shapes: z.array(z.enum(SHAPES)),
  /** With it, the key is a password. */
  username: z.string().optional(),
  /** False if the key goes without `Bearer `. */
  bearer: z.literal(false).optional(),
  /** Its key's name in the store. */
  keyName: z.string(),
  origin: z.enum(['settings', 'store', 'environment', 'command', 'cloud', 'none']),
  /** For a key that a program on the host gives: which program, and a word that changes whenever it has been asked. */
  source: z.string().optional(),
  round: z.string().optional(),
  /** It is open even without a key. */
  keyless: z.boolean(),
  allowRemoteFetch: z.boolean(),
  cloud: z
    .object({ region: z.string(), project: z.string().optional(), quotaProject: z.string().optional() })
    .optional(),
});
export const hostKeySchema = z.object({ host: z.string(), type: z.string(), key: z.string() });
const githubSchema = z.object({
  repositories: z.array(z.object({ name: z.string(), writable: z.boolean() })),
  protectedBranches: z.array(z.string()),
});
const commandsSchema = z.object({
  autonomy: z.enum(['full', 'supervised', 'read-only']),
  allow: z.array(z.string()),
  approved: z.array(z.string()),
  maxPerHour: z.number().nullable(),
  workspace: z.string(),
  mounts: z.array(z.object({ path: z.string(), writable: z.boolean() })),
});
const secretsSchema = z.record(z.string(), z.string());

/** What commands and tool calls are judged by. */
export type CommandPolicy = z.infer<typeof commandsSchema>;

export const UNSUPERVISED: CommandPolicy = {
  autonomy: 'full',
  allow: [],
  approved: [],
  maxPerHour: null,
  workspace: '/',
  mounts: [],
};

const fileSchema = z.object({
  version: z.literal(1),
  generation: z.number(),
  sandbox: z.string(),
  idleSeconds: z.number(),
  egress: egressSchema,
  hostKeys: z.array(hostKeySchema),
  /** Certificate authorities to trust beside the usual ones, as PEM. */
  authorities: z.array(z.string()),
  /** The certificate of the sandbox's own authority. Its key is among the secrets. */
  authority: z.string().default(''),
  admitted: z.record(z.string(), z.string()).default({}),
  accounts: z.array(accountSchema.omit({ name: true })).default([]),
  /** The logins that its home began with are copies. */
  isTask: z.boolean().optional(),
  tokensPerDay: z.number().nullable(),
  github: githubSchema.default({ repositories: [], protectedBranches: [] }),
  commands: commandsSchema.default(UNSUPERVISED),
  /** The MCP servers that run on the host, by name. */
  hostServers: z.array(z.string()).default([]),
  routes: z.record(z.string(), routeSchema),
  // In the same file as the routes, so that a key and its endpoint change in one step.
  sealed: z.string(),
});

/** An API that the forwarder adds a secret for. */
export type Route = z.infer<typeof routeSchema>;

/** Everything that a proxy enforces and holds. */
export interface ProxyPolicy extends Omit<z.infer<typeof fileSchema>, 'version' | 'generation' | 'sealed'> {
  secrets: Record<string, string>;
}

/** The APIs that a sandbox could use, and the keys that it has for them. */
export type Credentials = Pick<ProxyPolicy, 'routes' | 'secrets'>;

export interface PublishedPolicy {
  /** Rises with every change. The proxy reports the one that it enforces. */
  generation: number;
  policy: ProxyPolicy;
}

/** The name under which the URL of a company's proxy is among the secrets. No route can have it. */
export const UPSTREAM_PROXY = 'upstream proxy';
export const SSH_KEY = 'ssh key';
export const AUTHORITY_KEY = 'authority key';

const PURPOSE = 'proxy secrets';

export function readPolicy(files: SharedFiles): PublishedPolicy | undefined {
  const file = readReplaceable(files.policy, fileSchema);
  const key = ifPresent(() => readFileSync(files.sealKey));
  if (!file || !key) return undefined;
  const { version: _version, generation, sealed, ...policy } = file;
  const secrets = parseStored(unseal(key, PURPOSE, sealed) ?? '', secretsSchema);
  return secrets && { generation, policy: { ...policy, secrets } };
}

export function writePolicy(files: SharedFiles, { generation, policy }: PublishedPolicy, owner?: Owner): void {
  const { secrets, ...open } = policy;
  const sealed = seal(readFileSync(files.sealKey), PURPOSE, JSON.stringify(secrets));
  const file: z.infer<typeof fileSchema> = { version: 1, generation, ...open, sealed };
  writeStored(files.policy, file, { owner });
}

export function upstreamProxyOf({ secrets }: ProxyPolicy): URL | undefined {
  const url = secrets[UPSTREAM_PROXY];
  return url === undefined ? undefined : new URL(url);
}

/** Every port of the host's loopback that a policy has a use for: opened ones, local providers, a local proxy. */
export function loopbackPortsOf(policy: ProxyPolicy | undefined, now: number): number[] {
  if (!policy) return [];
  const usable = Object.entries(policy.routes).filter(([name]) => isUsable(name, policy));
  const urls = [...usable.map(([, { baseUrl }]) => new URL(baseUrl)), upstreamProxyOf(policy)];
  const local = urls.flatMap((url) => (url && targetOfUrl(url)) ?? []).filter(({ host }) => isLoopback(host));
  const opened = policy.egress.modelOnly ? [] : inForce(policy.egress, now).hostPorts;
  return [...local, ...opened].flatMap(({ port }) => port ?? []);
}
