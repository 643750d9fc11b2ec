import * as z from 'zod';
import { isRange } from '../policy/addresses.ts';
import { TELEMETRY } from '../policy/api/shapes.ts';
import { ORIGIN, parseListed } from '../policy/github/access.ts';
import { parsePortPair } from '../policy/hosts.ts';
import { INSIDE } from '../policy/inside.ts';
import { SERVER_NAME } from '../protocol/host-mcp.ts';
import { AGENTS_DEFAULTS, agentsSchema } from './agents.ts';
import { choice, textOr, variableName } from './choice.ts';
import { COMMANDS_DEFAULTS, commandsSchema } from './commands.ts';
import { entryProblem, type HostList, PRESET_NAMES } from './entries.ts';
import { IMAGE_DEFAULTS, imageSchema } from './image.ts';
import { KUBERNETES_DEFAULTS, kubernetesSchema } from './kubernetes.ts';
import { AUTONOMY_LEVELS, BACKEND_NAMES, LOCK_TOOLS } from './names.ts';
import { PROVIDER_NAMES } from './providers.ts';
import { REGISTRIES_DEFAULTS, registriesSchema } from './registries.ts';
import { TASKS_DEFAULTS, tasksSchema } from './tasks.ts';
import { WORKSPACE_DEFAULTS, workspaceSchema } from './workspace.ts';

const checked = (problem: (text: string) => string | undefined) =>
  textOr(PRESET_NAMES).superRefine((text, context) => {
    const message = problem(text);
    if (message) context.addIssue({ code: 'custom', message });
  });
const hosts = (list: HostList) => z.array(checked((text) => entryProblem(list, text)));
const amount = (pattern: RegExp, message: string) =>
  z.custom<string | number>((value) => pattern.test(String(value)) && Number.parseFloat(String(value)) > 0, message);

const command = z
  .array(z.string().regex(/^[^\0]*$/), 'expected a list of a program and its arguments, like [pass, show, NAME]')
  .min(1, 'expected a program and its arguments');
const provider = z.strictObject({
  apiKey: z.string().nullable(),
  apiKeyCommand: command.nullable(),
  baseUrl: z.string().nullable(),
  allowRemoteFetch: z.boolean(),
  region: z.never('only bedrock and vertex have a region').optional(),
  project: z.never('only vertex has a project').optional(),
});
const bedrock = provider.extend({ region: z.string().nullable() });
const vertex = bedrock.extend({ project: z.string().nullable() });
const NO_PROVIDER = { apiKey: null, apiKeyCommand: null, baseUrl: null, allowRemoteFetch: false };
const hostPath = z.string().regex(/^~?\//, 'expected a path that starts with / or ~/');
const commandLine = z.string().regex(/^[^\0]+$/, 'expected a line of shell');
export const isServiceName = (name: string): boolean =>
  /^[a-z0-9-]{1,40}$/.test(name) && ![...PROVIDER_NAMES, 'github', 'ssh', TELEMETRY].includes(name);
const headerName = z
  .string()
  .regex(/^(?!host$|content-length$|transfer-encoding$)[\w-]+$/i, 'expected the name of a header');
const service = z.strictObject({
  baseUrl: z.string(),
  header: headerName.optional(),
  secret: z.string().optional(),
  apiKeyCommand: command.optional(),
  username: z
    .string()
    .regex(/^[^:]*$/, 'expected a name without a colon')
    .optional(),
  bearer: z.boolean().optional(),
  urlVariable: variableName.optional(),
});
const each = <Name extends string, Value>(names: readonly Name[], value: Value) =>
  Object.fromEntries(names.map((name) => [name, value])) as Record<Name, Value>;

// descriptions.ts says what each setting means.
const sections = z.strictObject({
  backend: choice(['auto', ...BACKEND_NAMES]),
  runtime: textOr(['default', 'runc', 'runsc', 'kata']).regex(/^[\w.-]+$/, 'expected the name of a runtime'),
  agent: z.string().toLowerCase(),
  agents: agentsSchema,
  autonomy: choice(AUTONOMY_LEVELS),
  commands: commandsSchema,
  allowGateway: z.boolean(),
  selinuxRelabel: z.boolean(),
  nested: z.boolean(),
  declaredVersions: z.boolean(),
  shellPath: z.string().min(1).nullable(),
  idleMinutes: z.number().nonnegative(),
  caCertificates: z.array(hostPath),
  limits: z.strictObject({
    cpus: amount(/^\d*\.?\d+%?$/, 'expected a number of cores, or a share like 75%'),
    memory: amount(/^\d*\.?\d+ ?(%|[mgt](i?b)?)$/i, 'expected a size like 8g or 512m, or a share like 50%'),
    pids: z.int().min(64),
  }),
  image: imageSchema,
  workspace: workspaceSchema,
  tasks: tasksSchema,
  kubernetes: kubernetesSchema,
  publish: z.array(
    z.custom<string | number>((value) => parsePortPair(String(value)), 'expected a port, or HOST_PORT:SANDBOX_PORT'),
  ),
  setup: z.strictObject({ once: z.array(commandLine), atStart: z.array(commandLine) }),
  egress: z.strictObject({
    allow: hosts('allow'),
    deny: hosts('deny'),
    internalHosts: hosts('internalHosts'),
    gitSsh: hosts('gitSsh'),
    hostPorts: z.array(
      z
        .int()
        .min(1)
        .max(65535)
        .refine((port) => port !== INSIDE.proxyPort, "that is the proxy's own port"),
    ),
    rules: hosts('rules'),
    unknown: choice(['deny', 'ask']),
    upstreamProxy: z.string().nullable(),
    allowRanges: z.array(z.string().refine(isRange, 'expected a range like 198.18.0.0/15')),
  }),
  providers: z.strictObject<Record<string, typeof provider | typeof bedrock | typeof vertex>>({
    ...each(PROVIDER_NAMES, provider),
    bedrock,
    vertex,
  }),
  services: z.record(z.string().refine(isServiceName), service, {
    error: ({ code }) =>
      code === 'invalid_key'
        ? "a service's name is lower-case letters, digits and dashes, and not a provider's"
        : undefined,
  }),
  registries: registriesSchema,
  telemetry: z.strictObject({ endpoint: z.string().nullable(), header: headerName, secret: z.string().nullable() }),
  mcp: z.strictObject({ host: z.array(z.string().regex(SERVER_NAME, 'expected the name of an MCP server')) }),
  locks: z.array(choice(LOCK_TOOLS)),
  budget: z.strictObject({ tokensPerDay: z.int().nonnegative().nullable() }),
  github: z.strictObject({
    repositories: z.array(
      z
        .string()
        .toLowerCase()
        .refine((entry) => parseListed(entry, ORIGIN), 'expected origin or OWNER/REPO, with :ro for read-only'),
    ),
    protectedBranches: z.array(
      z.string().regex(/^(?!refs\/)[!-~]+$/, 'expected the name of a branch in ASCII, or a pattern like release/*'),
    ),
  }),
  env: z.strictObject({
    passthrough: z.array(z.string()),
    set: z.record(variableName, z.union([z.string(), z.number(), z.boolean()], 'expected a value')),
  }),
});

export const settingsSchema = sections.superRefine(({ agent, agents }, context) => {
  if (Object.hasOwn(agents, agent)) return;
  context.addIssue({ code: 'custom', path: ['agent'], message: `expected one of ${Object.keys(agents).join(', ')}` });
});

export type Settings = z.infer<typeof settingsSchema>;

export const DEFAULTS: Settings = {
  backend: 'auto',
  runtime: 'default',
  agent: 'claude',
  agents: AGENTS_DEFAULTS,
  autonomy: 'full',
  commands: COMMANDS_DEFAULTS,
  allowGateway: false,
  selinuxRelabel: false,
  nested: false,
  declaredVersions: true,
  shellPath: null,
  idleMinutes: 15,
  caCertificates: [],
  limits: { cpus: '75%', memory: '50%', pids: 16384 },
  image: IMAGE_DEFAULTS,
  workspace: WORKSPACE_DEFAULTS,
  tasks: TASKS_DEFAULTS,
  kubernetes: KUBERNETES_DEFAULTS,
  publish: [],
  setup: { once: [], atStart: [] },
  egress: {
    allow: ['default'],
    deny: [],
    internalHosts: [],
    gitSsh: [],
    hostPorts: [],
    rules: [],
    unknown: 'deny',
    upstreamProxy: null,
    allowRanges: [],
  },
  providers: {
    ...each(PROVIDER_NAMES, NO_PROVIDER),
    bedrock: { ...NO_PROVIDER, region: null },
    vertex: { ...NO_PROVIDER, region: null, project: null },
  },
  services: {},
  registries: REGISTRIES_DEFAULTS,
  telemetry: { endpoint: null, header: 'authorization', secret: null },
  mcp: { host: [] },
  locks: [],
  budget: { tokensPerDay: null },
  github: { repositories: [ORIGIN], protectedBranches: ['main', 'master'] },
  env: { passthrough: [], set: {} },
};
